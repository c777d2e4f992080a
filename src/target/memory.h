#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "target/snapshot.h"
#include "unwind/bytes/region.h"

namespace unspool::target {

// The memory of another process, whether that is running, copied or dead.
class Memory {
 public:
  virtual ~Memory() = default;

  // Bytes that include `address`, or none if it cannot be read. Those that this process already holds are given where
  // they are, and may start earlier. Others are read into `buffer`, from `address` on.
  virtual Region view(uint64_t address, std::span<uint8_t> buffer) = 0;

  // Fills as much of `buffer` as one view gives, and returns that part.
  Region read(uint64_t address, std::span<uint8_t> buffer) {
    const Region bytes = view(address, buffer).from(address, buffer.size());
    if (bytes.data != buffer.data()) std::copy_n(bytes.data, bytes.size, buffer.data());
    return {buffer.data(), bytes.size, address};
  }

  template <class Value>
  std::optional<Value> read_value(uint64_t address) {
    uint8_t buffer[sizeof(Value)];
    Value value;
    return view(address, buffer).read(address, value) ? std::optional(value) : std::nullopt;
  }
};

// A ReadTarget, whose context is a Memory.
inline int read_target(void* memory, __u64 address, void* bytes, __u32 size) {
  return static_cast<Memory*>(memory)->read(address, {static_cast<uint8_t*>(bytes), size}).size == size ? 1 : 0;
}

// The stack words of a snapshot. What it lacks is read from `rest`, if that is given.
class CopiedMemory final : public Memory {
 public:
  explicit CopiedMemory(const Snapshot& snapshot, Memory* rest = nullptr) : snapshot_(snapshot), rest_(rest) {}

  Region view(uint64_t address, std::span<uint8_t> buffer) override {
    if (const Region* part = snapshot_.part_holding(address)) return *part;
    return rest_ != nullptr ? rest_->view(address, buffer) : Region{};
  }

 private:
  const Snapshot& snapshot_;
  Memory* rest_;
};

// The walker's StackMemory, over any Memory. Reads inside the window make no virtual call.
class StackReader {
 public:
  // `buffer` takes the windows of memory that has to be copied.
  StackReader(Memory& memory, const Region& first_window, std::span<uint8_t> buffer)
      : memory_(memory), window_(first_window), buffer_(buffer) {}

  Region window() const { return window_; }

  bool read(uint64_t address, uint64_t& word) {
    return window_.read(address, word) || (move_window(address) && window_.read(address, word));
  }

 private:
  [[gnu::noinline]] bool move_window(uint64_t address) {
    const Region found = memory_.view(address, buffer_);
    if (!found.empty()) window_ = found;
    return !found.empty();
  }

  Memory& memory_;
  Region window_;
  std::span<uint8_t> buffer_;
};

}  // namespace unspool::target
