#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <span>

#include "target/memory.h"
#include "unwind/arch/interpreted_memory.h"

namespace unspool::verify {

// The memory of the thread that stopped last. Its code and stack are read again and again between two real steps, so
// those reads come from copied pages. What the thread itself loads and stores is never served from a copy.
class SteppedMemory final : public target::Memory, public InterpretedMemory {
 public:
  static constexpr uint64_t page_size = 4096;

  // Forgets the copies. With `is_shared`, loads and stores are refused: ours are not atomic as the processor's are.
  void select_thread(pid_t thread, bool is_shared);

  // Throws Failure if we may not read the process at all.
  Region view(uint64_t address, std::span<uint8_t> buffer) override;

  bool load(uint64_t address, unsigned size, uint64_t& value) override;
  bool store(uint64_t address, unsigned size, uint64_t value) override;

 private:
  static constexpr size_t page_count = 8;
  static constexpr uint64_t no_page = UINT64_MAX;

  const uint8_t* copy_of(uint64_t page);
  bool fetch(uint64_t address, void* bytes, size_t size) const;

  pid_t thread_ = 0;
  bool is_shared_ = false;
  size_t next_victim_ = 0;
  std::array<uint64_t, page_count> pages_ = {};
  std::array<std::array<uint8_t, page_size>, page_count> copies_;
};

}  // namespace unspool::verify
