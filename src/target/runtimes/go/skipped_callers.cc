#include "target/runtimes/go/skipped_callers.h"

#include <algorithm>

#include "target/runtimes/go/code.h"

namespace unspool::target::go {
namespace {

// A closure follows the function that holds it, after any others of that function's.
std::optional<Code> parent_of(const Code& closure) {
  constexpr uint32_t most_closures = 64;
  const std::string_view name = closure.function.name.substr(0, closure.function.name.rfind(".func"));
  for (uint32_t back = 1; back <= std::min(most_closures, closure.function.index); ++back) {
    std::optional<Code> earlier = closure.sibling(closure.function.index - back);
    if (earlier && earlier->function.name == name) return earlier;
  }
  return std::nullopt;
}

// `argument` is the function that the frameless one has called, if any.
std::optional<uint64_t> only_call(const Code& frameless, const std::optional<Code>& argument, uint64_t next) {
  const std::optional<Code> called = frameless.callee_before(next);
  const std::optional<Code> caller = called || !argument ? called : parent_of(*argument);
  if (!caller) return std::nullopt;
  std::vector<Code::Call> calls = caller->calls_to(frameless);
  if (argument && (calls.size() > 1 || !called)) {
    if (std::ranges::count(calls, 0, &Code::Call::function_argument) > 0) return std::nullopt;
    std::erase_if(calls, [&](const Code::Call& call) { return call.function_argument != argument->start(); });
  }
  // A prologue that calls for a larger stack has no record yet, so the chain has skipped two functions.
  const bool has_record = calls.size() == 1 &&
                          caller->layout(calls[0].return_address, false).value_or(binary::go::FrameLayout()).has_record;
  return has_record ? std::optional(calls[0].return_address) : std::nullopt;
}

}  // namespace

std::optional<uint64_t> SkippedCallers::find(std::span<const StackFrame> frames, uint64_t next) {
  const StackFrame& last = frames.back();
  const std::optional<Code> frameless = Code::at(last.mapping, last.address);
  if (!frameless || !last.mapping->contains(next)) return std::nullopt;
  const uint64_t callee = frames.size() > 1 ? frames[frames.size() - 2].address : 0;
  const std::optional<Code> argument = frameless->sibling_at(callee);
  const auto key = [&](uint64_t address) { return last.mapping->module->key_base + last.mapping->offset_of(address); };
  constexpr size_t most_remembered = 1 << 16;
  if (distances_.size() == most_remembered) distances_.clear();
  const auto [entry, is_new] =
      distances_.try_emplace({key(frameless->start()), argument ? key(argument->start()) : 0, key(next)});
  if (const std::optional<uint64_t> found = is_new ? only_call(*frameless, argument, next) : std::nullopt)
    entry->second = *found - frameless->start();
  return entry->second ? std::optional(frameless->start() + *entry->second) : std::nullopt;
}

}  // namespace unspool::target::go
