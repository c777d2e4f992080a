#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "target/memory.h"
#include "target/runtimes/hotspot/batch.h"
#include "target/runtimes/hotspot/layout.h"
#include "target/runtimes/managed_frame.h"
#include "unwind/interfaces.h"

namespace unspool::target::hotspot {

struct JavaMethod {
  struct Line {
    uint32_t bytecode_index = 0;
    uint32_t number = 0;
  };

  std::string name;  // "com.shop.Shop.handle"
  std::string file;  // "com/shop/Shop.java"
  AddressRange bytecodes;
  std::vector<Line> lines;
  bool is_native = false;
  uint64_t read_ns = 0;  // the batch in which it was first seen at its address
  std::unordered_map<uint32_t, const ManagedFrame*> interpreted_frames;  // by bytecode index

  // Without an index it has no line.
  ManagedCall call_at(std::optional<uint32_t> bytecode_index) const;
};

// "com.shop.Shop$$Lambda" for "com/shop/Shop$$Lambda+0x00007f0000001000".
std::string external_class_name(std::string name);

// The methods that have been met, by the address of their Method. Unloading a class frees those for reuse.
class Methods {
 public:
  explicit Methods(const Layout& layout) : layout_(layout) {}

  // Null unless a method is there, or was a moment ago. Each is checked at most once in a `batch`. The result
  // lasts until the next call.
  JavaMethod* find(Memory& memory, uint64_t address, const Batch& batch);

 private:
  struct Class {
    std::string name;
    std::string file;
    uint32_t pool_length = 0;
    uint64_t read_ns = 0;
  };

  struct Identity {
    uint64_t const_method = 0;
    uint64_t pool = 0;
    uint64_t name = 0;  // its Symbol
    uint16_t code_size = 0;
    std::string class_name;

    bool operator==(const Identity&) const = default;
  };

  struct Entry {
    Identity identity;
    JavaMethod method;
    uint64_t checked_ns = 0;
    uint64_t seen_ns = 0;
  };

  std::optional<Identity> read_identity(Memory& memory, uint64_t address, const Batch& batch);
  const Class* class_of(Memory& memory, uint64_t pool, const Batch& batch);
  std::optional<JavaMethod> read_method(Memory& memory, uint64_t address, const Identity& identity) const;
  std::vector<JavaMethod::Line> read_lines(Memory& memory, const Identity& identity) const;
  bool is_pool_of_its_holder(Memory& memory, uint64_t pool) const;
  uint64_t symbol_in_pool(Memory& memory, uint64_t pool, uint32_t length, uint16_t index) const;
  std::string read_symbol(Memory& memory, uint64_t symbol) const;

  const Layout& layout_;
  std::unordered_map<uint64_t, Entry> entries_;
  std::unordered_map<uint64_t, Class> classes_;  // by the address of their constant pool
  uint64_t bytes_ = 0;
};

}  // namespace unspool::target::hotspot
