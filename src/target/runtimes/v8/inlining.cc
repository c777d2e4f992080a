#include "target/runtimes/v8/inlining.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "unwind/arch/x86_64/traits.h"

namespace unspool::target::v8 {
namespace {

constexpr uint64_t exit_size = 4;

const Safepoint* safepoint_at(const Code& code, uint64_t return_offset) {
  const auto found = std::ranges::lower_bound(code.safepoints, return_offset, {}, &Safepoint::return_offset);
  return found != code.safepoints.end() && found->return_offset == return_offset ? &*found : nullptr;
}

std::vector<ManagedCall> calls_by_position(const Code& code, uint64_t offset) {
  constexpr size_t deepest = 256;
  if (code.positions.empty()) return {};
  SourcePosition position = find_position(code.positions, static_cast<int64_t>(offset));
  std::vector<ManagedCall> calls;
  while (position.inlining >= 0) {
    const auto index = static_cast<size_t>(position.inlining);
    if (index >= code.inlined.size() || !code.inlined[index].function || calls.size() == deepest) return {};
    calls.push_back(code.inlined[index].function->call_at(position.offset));
    position = code.inlined[index].site;
  }
  calls.push_back(code.function->call_at(position.offset));
  return calls;
}

std::vector<ManagedCall> calls_at_exit(const Code& code, uint64_t exit, const Layout& layout) {
  if (exit >= code.exit_translations.size()) return {};
  const std::vector<TranslatedFrame> frames =
      read_translation(code.translations, code.exit_translations[exit], layout.translations);
  std::vector<ManagedCall> calls;
  for (const TranslatedFrame& frame : frames | std::views::reverse) {
    const auto inlined = std::ranges::find(code.inlined, frame.function, &Code::InlinedCall::literal);
    const Function* function = inlined != code.inlined.end() ? inlined->function.get() : nullptr;
    if (frame.function == frames[0].function) function = code.function.get();
    if (function == nullptr) return {};
    calls.push_back(function->call_at(find_position(function->positions, frame.bytecode_offset).offset));
  }
  return calls;
}

// The exit that the fewest instructions lead to from that one, by a failed check or as the exit of a call.
std::optional<uint64_t> find_nearest_exit(const Code& code, uint64_t start) {
  constexpr size_t most_instructions = 256;
  std::vector<uint64_t> reached = {start};
  const auto reach = [&](uint64_t offset) {
    if (std::ranges::count(reached, offset) == 0) reached.push_back(offset);
  };
  Instruction instruction;
  for (size_t i = 0; i < reached.size() && i < most_instructions; ++i) {
    const uint64_t offset = reached[i];
    if (offset >= code.first_exit && (offset - code.first_exit) / exit_size < code.exit_translations.size())
      return (offset - code.first_exit) / exit_size;
    if (!X86_64::decode(code.region(), code.start + offset, instruction)) continue;
    const uint64_t next = offset + instruction.length;
    if (const Safepoint* safepoint = instruction.is_call() ? safepoint_at(code, next) : nullptr) return safepoint->exit;
    if (instruction.flow == Flow::jump || instruction.is_branch()) reach(instruction.target - code.start);
    if (instruction.falls_through() || instruction.is_call()) reach(next);
  }
  return std::nullopt;
}

}  // namespace

// The exits have no positions. A return address that leads to one stands for that of a call.
InlinedCalls find_inlined_calls(const Code& code, uint64_t offset, Arrival arrival, const Layout& layout) {
  const bool is_return = arrival != Arrival::interrupted;
  const Safepoint* call = is_return ? safepoint_at(code, offset + 1) : nullptr;
  if (arrival == Arrival::called && call == nullptr && offset + 1 >= code.first_exit) {
    const auto redirected = std::ranges::find(code.safepoints, offset + 1, &Safepoint::trampoline);
    if (redirected == code.safepoints.end()) return {};
    call = &*redirected;
    offset = call->return_offset - 1;
  }
  const InlinedCalls function_alone = {{code.function->call_at(-1)}, true};
  if (code.kind == Code::Kind::turbofan)
    return offset < code.first_exit ? InlinedCalls{calls_by_position(code, offset), !is_return} : function_alone;
  if (call != nullptr) return {calls_at_exit(code, call->exit, layout)};
  const std::optional<uint64_t> exit =
      find_nearest_exit(code, is_return && offset < code.first_exit ? offset + 1 : offset);
  return exit ? InlinedCalls{calls_at_exit(code, *exit, layout), true} : function_alone;
}

}  // namespace unspool::target::v8
