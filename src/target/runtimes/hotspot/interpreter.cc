#include "target/runtimes/hotspot/interpreter.h"

#include <algorithm>
#include <optional>

#include "target/runtimes/hotspot/reading.h"
#include "unwind/arch/x86_64/traits.h"

namespace unspool::target::hotspot {
namespace {

// It lasts until the caller's sp is in the frame.
Transition entry_in(const Region& codelet) {
  constexpr char starts_frame[] = "\x55\x48\x8b\xec\x41\x55";  // push rbp; mov rbp, rsp; push r13
  for (uint64_t at = codelet.address; at < codelet.end(); ++at) {
    if (codelet.matches(at, starts_frame))
      return {Transition::Kind::entry, {codelet.address, at + sizeof starts_frame - 1 - codelet.address}, at};
  }
  return {Transition::Kind::intrinsic, {codelet.address, codelet.size}};
}

// What follows a `leave`, if it soon loads sp from another register and ends in an indirect jump.
std::optional<Transition> exit_from(const Region& code, uint64_t start) {
  constexpr int longest_exit = 32;
  constexpr int latest_load_of_sp = 3;
  const auto loads_sp = [](const Operation& operation) {
    return operation.kind == Operation::Kind::set && operation.reg == X86_64::sp && operation.base != X86_64::sp &&
           operation.base != X86_64::fp;
  };
  bool has_loaded_sp = false;
  Instruction instruction;
  uint64_t at = start;
  for (int count = 0; count < longest_exit && X86_64::decode(code, at, instruction); ++count) {
    at += instruction.length;
    has_loaded_sp |= std::ranges::any_of(instruction.effects(), loads_sp);
    if (!has_loaded_sp && (count == latest_load_of_sp || instruction.flow != Flow::next)) break;
    if (instruction.flow == Flow::jump_indirect || instruction.flow == Flow::jump_through_slot)
      return Transition{Transition::Kind::exit, {start, at - start}};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Transition> find_transitions(const Layout& layout, Memory& memory, const Region& code) {
  constexpr int most_codelets = 1024;
  constexpr char leave[] = "\xc9";
  const uint64_t queue = field(memory, layout.interpreter_queue);
  uint64_t next = field(memory, queue + layout.queue.buffer);
  const uint64_t end = next + field<uint32_t>(memory, queue + layout.queue.end);
  std::vector<Transition> transitions;
  for (int count = 0; next < end; ++count) {
    const Region codelet = code.from(next, field<uint32_t>(code, next + layout.codelet.size));
    if (codelet.empty() || count == most_codelets) return {};
    uint64_t at = next;
    if (read_c_string(memory, field(code, next + layout.codelet.description)).starts_with("method entry point"))
      at += transitions.emplace_back(entry_in(codelet)).code.size;
    for (next = codelet.end(); at < next; ++at) {
      const std::optional<Transition> exit = codelet.matches(at, leave) ? exit_from(codelet, at + 1) : std::nullopt;
      if (exit) at += transitions.emplace_back(*exit).code.size;
    }
  }
  return transitions;
}

}  // namespace unspool::target::hotspot
