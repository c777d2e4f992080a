#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace unspool::verify {

// A program of another architecture, and what runs it here.
struct ForeignProgram {
  uint16_t machine = 0;
  std::string path;
  std::string emulator;
  std::string sysroot;  // holds its loader and libraries
};

// Nothing if `name` is this machine's own, or no program that we emulate. An empty `sysroot` is looked for. Throws
// Failure if the emulator or the program's loader is missing.
std::optional<ForeignProgram> find_foreign_program(const std::string& name, const std::string& sysroot);

// 0 for anything but a 64-bit ELF file.
uint16_t machine_of_file(const std::string& path);

}  // namespace unspool::verify
