#pragma once

// What llvm-objdump's text says that an instruction does, for the architectures with a link register.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace unspool::test {

struct Listed {
  uint64_t address = 0;
  uint64_t length = 0;
  std::string text;
  std::string mnemonic;
  std::vector<std::string> operands;  // split at commas, without spaces and '#'
};

// Leaves out what LLVM cannot decode.
std::vector<Listed> list_instructions(const std::string& path, const std::vector<std::string>& options);

using RegisterValues = std::array<uint64_t, 32>;

inline uint64_t memory_at(uint64_t address) { return address * 0x9e3779b97f4a7c15 + 1; }

struct Effect {
  enum class Flow { next, branch, jump, call, jump_indirect, call_indirect, ret, system_call, trap };

  Flow flow = Flow::next;
  uint64_t target = 0;
  std::map<unsigned, std::optional<uint64_t>> written;  // with the new value, if it is a plain one
  std::map<uint64_t, uint64_t> saved;                   // whole general registers, by address
};

// They may first change `registers` to what the instruction before must have left.
Effect aarch64_effect(const Listed& listed, RegisterValues& registers);
Effect riscv64_effect(const Listed& listed, RegisterValues& registers);

}  // namespace unspool::test
