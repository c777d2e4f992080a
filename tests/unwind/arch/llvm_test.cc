// The decoders for AArch64 and RISC-V against llvm-objdump. Both accounts of an instruction are run on the same
// registers, and must leave the same.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <unordered_set>

#include "binary/binary.h"
#include "harness/files.h"
#include "harness/process.h"
#include "unwind/arch/architectures.h"
#include "unwind/arch/listing.h"

namespace unspool::test {
namespace {

struct AArch64Case {
  using Arch = AArch64;
  static constexpr const char* triple = "aarch64-linux-gnu";
  static inline const std::vector<std::string> options = {"--mattr=+v9.2a,+sve2,+sme,+mte,+mops,+aes,+sha3"};
  static constexpr auto effect = aarch64_effect;

  static std::string random_instruction(std::mt19937& random) { return ".inst " + std::to_string(random()); }
};

struct RiscV64Case {
  using Arch = RiscV64;
  static constexpr const char* triple = "riscv64-linux-gnu";
  static inline const std::vector<std::string> options = {"-M", "numeric",
                                                          "--mattr=+v,+zba,+zbb,+zbc,+zbs,+zcb,+zfh,+zicond,+zfa"};
  static constexpr auto effect = riscv64_effect;

  // Longer encodings, whose first five bits are all set, are not defined yet.
  static std::string random_instruction(std::mt19937& random) {
    const uint64_t word = random() | (random() % 2 == 0 ? 3 : 0);
    if (word % 4 != 3) return ".insn 2, " + std::to_string(word & 0xffff);
    return ".insn 4, " + std::to_string(word % 32 == 31 ? word - 4 : word);
  }
};

Effect::Flow class_of(const Instruction& instruction) {
  switch (instruction.flow) {
    case Flow::next: return Effect::Flow::next;
    case Flow::branch:
    case Flow::branch_unequal: return Effect::Flow::branch;
    case Flow::jump: return Effect::Flow::jump;
    case Flow::call: return Effect::Flow::call;
    case Flow::call_indirect: return Effect::Flow::call_indirect;
    case Flow::ret: return Effect::Flow::ret;
    case Flow::system_call: return Effect::Flow::system_call;
    case Flow::trap: return Effect::Flow::trap;
    default: return Effect::Flow::jump_indirect;
  }
}

Effect run_operations(const Instruction& instruction, RegisterValues registers) {
  Effect effect = {class_of(instruction), instruction.target};
  for (const Operation& operation : std::span(instruction.operations, instruction.operation_count)) {
    const uint64_t base = operation.base == no_register ? 0 : registers[operation.base];
    switch (operation.kind) {
      case Operation::Kind::set: registers[operation.reg] = base + operation.offset; break;
      case Operation::Kind::add: registers[operation.reg] += base; break;
      case Operation::Kind::subtract: registers[operation.reg] -= base; break;
      case Operation::Kind::load: registers[operation.reg] = memory_at(base + operation.offset); break;
      case Operation::Kind::store:
        if (operation.reg != no_register) effect.saved[base + operation.offset] = registers[operation.reg];
        continue;
      case Operation::Kind::compare: continue;
    }
    effect.written[operation.reg] = registers[operation.reg];
  }
  for (unsigned reg = 0; reg < registers.size(); ++reg) {
    if ((instruction.clobbered >> reg & 1) != 0) effect.written[reg] = std::nullopt;
  }
  return effect;
}

// What happens to a base that is both moved and transferred is not defined.
bool is_unpredictable(const Listed& listed) {
  const auto address = std::ranges::find_if(listed.operands, [](const std::string& text) { return text[0] == '['; });
  if (address == listed.operands.end()) return false;
  const bool moves =
      listed.operands.back().ends_with('!') || (address->ends_with(']') && address + 1 != listed.operands.end());
  const std::string number = address->substr(2, address->find(']') - 2);
  const bool is_twice = address - listed.operands.begin() == 2 && listed.operands[0] == listed.operands[1];
  return (is_twice && listed.mnemonic[0] == 'l') ||
         (moves && std::any_of(listed.operands.begin(), address,
                               [&](const std::string& text) { return text.substr(1) == number; }));
}

// Ours may leave a value unknown, except one that is loaded, or a step of sp by a constant.
template <class Arch>
const char* difference(const Effect& ours, const Effect& listed, const RegisterValues& before) {
  if (ours.flow != listed.flow) return "flow";
  if (listed.target != 0 && ours.target != listed.target) return "target";
  if (ours.saved != listed.saved) return "saved registers";
  if (ours.written.size() != listed.written.size()) return "written registers";
  for (const auto& [reg, value] : listed.written) {
    const auto found = ours.written.find(reg);
    if (found == ours.written.end()) return "written registers";
    const bool matters =
        reg == Arch::sp && value && *value - before[reg] + (1 << 24) < 2 << 24 && before[reg] >> 32 != 0;
    if ((found->second || matters) && found->second != value) return "value";
  }
  return nullptr;
}

template <class Case>
class Decoder : public testing::Test {
 protected:
  using Arch = typename Case::Arch;

  // Returns how many instructions were compared.
  static size_t compare(const std::string& path) {
    const std::unique_ptr<binary::Binary> binary = binary::Binary::open(path);
    std::mt19937_64 random(1);
    RegisterValues start;
    for (uint64_t& value : start) value = random();
    std::set<std::string> reported;
    std::unordered_set<std::string> seen;
    const std::vector<Listed> listing = list_instructions(path, Case::options);
    for (const Listed& listed : listing) {
      const Region code = binary->image().code_at(listed.address);
      Instruction instruction;
      const char* fault = nullptr;
      if (!Arch::decode(code, listed.address, instruction) || instruction.length != listed.length) {
        fault = "length";
      } else if (Arch::previous_instruction(code, listed.address + listed.length) != listed.address) {
        fault = "start, from its end";
      } else if (instruction.flow != Flow::next || seen.insert(listed.text).second) {
        fault = compare_effects(code, listed, instruction, start);
      }
      if (fault != nullptr && !is_unpredictable(listed) && reported.insert(listed.mnemonic).second) {
        ADD_FAILURE() << fault << " at " << std::hex << listed.address << " of " << path << ": " << listed.text;
      }
    }
    return listing.size();
  }

 private:
  static const char* compare_effects(const Region& code, const Listed& listed, Instruction instruction,
                                     RegisterValues registers) {
    const bool follows_call = Arch::follows_call(code, listed.address + listed.length);
    if (follows_call != (instruction.is_call() && instruction.clobbered == 0)) return "being a call, from its end";
    // A jump through a register is told apart by the instructions before it, of which the listing says nothing.
    if (instruction.flow != Flow::next)
      Arch::decode(code.from(listed.address, listed.length), listed.address, instruction);
    const Effect expected = Case::effect(listed, registers);
    return difference<Arch>(run_operations(instruction, registers), expected, registers);
  }
};

using Cases = testing::Types<AArch64Case, RiscV64Case>;
TYPED_TEST_SUITE(Decoder, Cases);

TYPED_TEST(Decoder, AgreesWithLlvmOnLibcAndLibstdcxx) {
  for (const char* library : {"libc.so.6", "libstdc++.so.6"}) {
    EXPECT_GT(this->compare(std::string("/usr/") + TypeParam::triple + "/lib/" + library), 100'000);
  }
}

TYPED_TEST(Decoder, AgreesWithLlvmOnRandomWords) {
  std::mt19937 random(7);
  std::string source = ".globl _start\n_start:\n";
  for (int i = 0; i < 60'000; ++i) source += TypeParam::random_instruction(random) + "\n";
  const TempFolder folder;
  output_of({TypeParam::triple + std::string("-gcc"), "-nostdlib", "-static", "-s", folder.write("words.s", source),
             "-o", folder / "words"});
  EXPECT_GT(this->compare(folder / "words"), 15'000);
}

}  // namespace
}  // namespace unspool::test
