// The instruction decoders and code patterns, at every byte. The parts: the ELF machine and the code's address; the
// code.

#include <algorithm>

#include "input.h"
#include "unwind/arch/architectures.h"
#include "unwind/arch/path_to_jump.h"
#include "unwind/arch/registers.h"
#include "unwind/bytes/cursor.h"

namespace unspool::fuzz {
namespace {

template <class Arch>
bool decode(const Region& code, uint64_t address, Instruction& instruction) {
  if (!Arch::decode(code, address, instruction)) return false;
  require(instruction.length > 0 && code.contains(address, instruction.length), "an instruction lies within the code");
  const auto is_register = [](uint8_t number) { return number < Arch::register_count || number == no_register; };
  for (const Operation& operation : std::span(instruction.operations).first(instruction.operation_count)) {
    require(is_register(operation.reg) && is_register(operation.base), "an operation names registers that exist");
  }
  require(is_register(instruction.jump_register), "a jump names a register that exists");
  instruction.written();
  return true;
}

template <class Arch>
void match_patterns(const Region& code, uint64_t address) {
  Arch::padding_length(code, address);
  Arch::follows_call(code, address);
  Arch::is_signal_return(code, address, false);
  Arch::is_signal_return(code, address, true);
  Arch::is_thread_root(code, address);
  Arch::is_fiber_exit(code, address);
  Arch::is_in_fiber_exit(code, address);
  Arch::follows_clone(code, address);
  if constexpr (has_link_register<Arch>) Arch::previous_instruction(code, address);
}

template <class Arch>
void find_jump_tables(const Region& code, PathToJump path) {
  Instruction instruction;
  for (uint64_t at = code.address; decode<Arch>(code, at, instruction); at += instruction.length) {
    std::shift_right(path.addresses.begin(), path.addresses.end(), 1);
    path.addresses[0] = at;
    if (instruction.flow == Flow::jump_table || instruction.flow == Flow::jump_indirect) {
      Arch::find_jump_table(code, path);
    }
  }
}

}  // namespace

void fuzz(Input& input) {
  Cursor settings(input.next_part());
  const uint16_t machine = settings.u16();
  const Region code = input.next_part(settings.u64());
  PathToJump path = {};
  path.constants.fill(settings.read<int32_t>());
  path.overwritten.fill(settings.read<int32_t>());
  visit_architecture(machine, [&]<class Arch>(Arch) {
    for (uint64_t at = code.address - 1; at != code.end() + 2; ++at) {
      Instruction instruction;
      decode<Arch>(code, at, instruction);
      match_patterns<Arch>(code, at);
    }
    find_jump_tables<Arch>(code, path);
  });
}

}  // namespace unspool::fuzz
