#pragma once

#include <cstdint>

#include "unwind/arch/architectures.h"

namespace unspool::audit {

// The few facts of an architecture that matter to calls, and to a frame's CFA, return address and fp.
struct Machine {
  const char* name = "";
  uint8_t sp = 0;
  uint8_t fp = 0;
  uint8_t pc = 0;
  uint8_t return_column = 0;
  int32_t call_push_size = 0;
  uint8_t sframe_abi = 0;
  int32_t stack_alignment = 0;

  bool has_link_register() const { return call_push_size == 0; }

  template <class Arch>
  static constexpr Machine of() {
    return {
        Arch::name,           Arch::sp, Arch::fp, Arch::pc, Arch::return_column, Arch::call_push_size, Arch::sframe_abi,
        Arch::stack_alignment};
  }

  // For a supported ELF machine.
  static Machine of(uint16_t elf_machine) {
    Machine machine;
    visit_architecture(elf_machine, [&]<class Arch>(Arch) { machine = of<Arch>(); });
    return machine;
  }
};

}  // namespace unspool::audit
