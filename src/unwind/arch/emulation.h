#pragma once

// What stepping a program under qemu-user needs to know of its architecture. The gdb stub lists the general registers
// and then the pc, in the order of their DWARF numbers.

#include <cstdint>

#include "unwind/arch/architectures.h"

namespace unspool {

template <class Arch>
struct Emulation;

template <class Arch>
concept Emulated = requires { Emulation<Arch>::qemu_name; };

template <>
struct Emulation<AArch64> {
  static constexpr const char* qemu_name = "aarch64";  // which also starts its triple
  static constexpr const char* debian_name = "arm64";
  static constexpr uint8_t system_call_number = 8;

  static bool loads_exclusive(uint32_t word) { return (word & 0x3fc00000) == 0x08400000 && !is_casp(word); }
  static bool stores_exclusive(uint32_t word) { return (word & 0x3fc00000) == 0x08000000 && !is_casp(word); }

 private:
  static bool is_casp(uint32_t word) { return (word & 0x80200000) == 0x00200000; }
};

template <>
struct Emulation<RiscV64> {
  static constexpr const char* qemu_name = "riscv64";
  static constexpr const char* debian_name = "riscv64";
  static constexpr uint8_t system_call_number = 17;

  static bool loads_exclusive(uint32_t word) { return (word & 0xf800007f) == 0x1000002f; }
  static bool stores_exclusive(uint32_t word) { return (word & 0xf800007f) == 0x1800002f; }
};

}  // namespace unspool
