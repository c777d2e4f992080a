#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "target/memory.h"
#include "target/runtimes/v8/layouts.h"

namespace unspool::target::v8 {

// V8's objects, as they are some time after a sample. An `object` is a tagged pointer, and may be any word.
class Heap {
 public:
  // `always_mapped` can be read for as long as the process lives.
  Heap(const Layout& layout, uint64_t always_mapped) : layout_(layout), always_mapped_(always_mapped) {}

  void set_sample(Memory& memory, uint64_t time_ns) {
    memory_ = &memory;
    time_ns_ = time_ns;
  }

  const Layout& layout() const { return layout_; }
  Memory& memory() const { return *memory_; }
  uint64_t sample_ns() const { return time_ns_; }
  bool has_ended() const { return !memory_->read_value<uint64_t>(always_mapped_); }

  // 0 if it cannot be read.
  template <class Value = uint64_t>
  Value field(uint64_t object, uint64_t offset) const {
    return is_object(object) ? memory_->read_value<Value>(object - 1 + offset).value_or(Value()) : Value();
  }

  std::optional<uint16_t> type_of_map(uint64_t map);
  std::optional<uint16_t> type_of(uint64_t object) { return type_of_map(field(object, 0)); }
  bool is(uint64_t object, uint16_t type) { return type_of(object) == type; }

  // 0 unless it is an array of that type, and has the index.
  uint64_t element(uint64_t array, uint16_t type, int64_t index);

  // These are empty unless all can be read.
  std::vector<uint8_t> copy(uint64_t address, uint64_t size);
  std::vector<uint8_t> byte_array(uint64_t array);

  // Gives a string's UTF-16 code units in order, up to `limit`. False unless all those can be read.
  using TakeUnits = std::function<void(std::span<const char16_t>)>;
  bool read_string(uint64_t string, uint32_t limit, const TakeUnits& take);

  // A short string, in UTF-8.
  std::optional<std::string> text(uint64_t string);

  // A measure of the memory that its readers keep.
  uint64_t kept_bytes() const { return kept_bytes_; }
  void count_kept(uint64_t bytes) { kept_bytes_ += bytes; }

 private:
  bool read_units(uint64_t address, uint32_t count, bool is_narrow, const TakeUnits& take) const;

  const Layout& layout_;
  uint64_t always_mapped_;
  Memory* memory_ = nullptr;
  uint64_t time_ns_ = 0;
  uint64_t kept_bytes_ = 0;
  std::unordered_map<uint64_t, uint16_t> types_;  // by map; those of the types that we ask for never move
};

}  // namespace unspool::target::v8
