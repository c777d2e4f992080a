#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "target/module.h"

namespace unspool::target {

class ProcessRuntimes;

namespace jit {
class CodeReader;
}

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  std::shared_ptr<Module> module;  // null for generated code
  bool is_hidden = false;          // its frames are left out of stacks

  bool contains(uint64_t address) const { return address - start < end - start; }
  uint64_t offset_of(uint64_t address) const { return address - start + offset; }

  // What its binary's link-time addresses are moved by. Nothing if it holds no code of one.
  std::optional<uint64_t> load_bias() const;
};

// An address in a file's code, at link time.
struct FileAddress {
  const Module* module = nullptr;  // null if the address is in no file that we have
  uint64_t address = 0;

  binary::Binary& binary() const { return *module->binary; }
  Region code() const { return binary().image().code_at(address); }
};

// The executable mappings of one process at one time.
class AddressSpace {
 public:
  // The kernel reports no unmapping, so a new mapping also removes what it overlaps. The exception is anonymous memory
  // to which a binary's own code has been moved.
  void map(const Mapping& mapping);

  // The pointer lasts until the next change.
  const Mapping* find(uint64_t address) const;

  // An address that is in no file comes back unchanged.
  FileAddress file_address(uint64_t address) const;

  const std::vector<Mapping>& mappings() const { return mappings_; }

  // A runtime maps its jitdump before it generates any code, so that profilers learn of the file. Null if it has not.
  std::shared_ptr<const Module> jitdump() const;

  // Whether it has ever had a mapping without a module.
  bool has_anonymous_code() const { return has_anonymous_code_; }

  // What is known of the code in mappings without a module. It may be null.
  std::shared_ptr<jit::CodeReader> generated_code;

  // Null unless the process's memory can be read.
  std::shared_ptr<ProcessRuntimes> runtimes;

  // Equal only for spaces with equal mappings.
  uint64_t version() const { return version_; }

 private:
  uint64_t version_ = 0;
  bool has_anonymous_code_ = false;
  std::vector<Mapping> mappings_;  // sorted and disjoint
};

}  // namespace unspool::target
