#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "target/runtimes/go/thread_state.h"
#include "target/runtimes/tick_copy.h"
#include "unwind/arch/registers.h"
#include "unwind/bytes/region.h"

namespace unspool::target {

// A return address that the kernel has taken from the stack for a return probe.
struct ProbedReturn {
  uint64_t entry_sp = 0;  // of the probed function
  uint64_t address = 0;
};

// What was copied of a runtime's heap at the sample.
struct TickCopy {
  TickRuntime runtime = tick_of_none;
  bool is_whole = false;            // the cursor has reached its end
  std::vector<CopiedFrame> frames;  // innermost first
  std::vector<Region> objects;      // that those refer to, from a sampler that is the first to see them
};

// A thread's user-mode state at one instant: what every engine delivers.
struct Snapshot {
  static constexpr unsigned max_registers = 33;

  uint16_t machine = 0;                                // an ELF machine number; 0 if the thread has no user mode
  uint64_t pc = 0;                                     // also for a machine that we cannot unwind
  uint64_t known = 0;                                  // a bit for each of the registers
  std::array<uint64_t, max_registers> registers = {};  // by DWARF number; for a 32-bit thread, by that of its kernel
  uint64_t vector_length = 0;                          // 0 if it is not known
  Region stack;
  std::vector<Region> more_stack;  // beyond a hole, on the stack that a signal interrupted, or on another of Go's
  GoThread go = {};
  TickCopy tick;
  std::vector<ProbedReturn> probed_returns;
  bool has_run_instruction = false;  // a precise sample: the other registers are as the instruction at pc has left them

  template <class Arch>
  Registers<Arch> registers_as() const {
    Registers<Arch> result;
    if constexpr (requires { Arch::wide_registers; }) {
      for (unsigned number = 0; number < Arch::register_count; ++number) {
        result.values[number] = registers[Arch::wide_registers[number]] & UINT32_MAX;
        result.known |= (known >> Arch::wide_registers[number] & 1) << number;
      }
    } else {
      result.known = known;
      std::copy_n(registers.begin(), Arch::register_count, result.values);
    }
    result.set_vector_length(vector_length);
    return result;
  }

  uint64_t stack_size() const {
    uint64_t size = stack.size;
    for (const Region& part : more_stack) size += part.size;
    for (const Region& object : tick.objects) size += object.size;
    return size;
  }

  // Null if the word at `address` was not copied.
  const Region* part_holding(uint64_t address) const {
    if (stack.contains(address, sizeof(uint64_t))) return &stack;
    for (const Region& part : more_stack) {
      if (part.contains(address, sizeof(uint64_t))) return &part;
    }
    return nullptr;
  }
};

}  // namespace unspool::target
