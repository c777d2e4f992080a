#include "collect/late_frames.h"

#include <algorithm>
#include <utility>

#include "binary/function_symbols.h"
#include "support/clock.h"
#include "support/text.h"
#include "target/live_memory.h"
#include "target/runtimes/process_runtimes.h"

namespace unspool::collect {
namespace {

using target::Stack;
using target::StackFrame;

constexpr uint64_t saved_registers_size = 64;  // below the sp of a caller

bool is_in_libc(const StackFrame& frame) {
  if (frame.mapping == nullptr || frame.mapping->module == nullptr) return false;
  const std::string_view name = base_name(frame.mapping->module->path);
  return name.starts_with("libc.so") || name.starts_with("libc-2.") || name.starts_with("ld-musl-");
}

// A thread has clone and the function that calls its start routine. A program has _start and up to two of libc's.
bool adds_only_entry_frames(const sources::Event& event, const Stack& cut, const Stack& whole) {
  if (whole.ending != Ending::complete || whole.frames.size() < cut.frames.size() + 2) return false;
  const std::span<const StackFrame> added = std::span(whole.frames).subspan(cut.frames.size());
  const auto is_guessed = [](const StackFrame& frame) { return frame.method == Method::frame_pointer; };
  if (std::ranges::any_of(added, is_guessed)) return false;
  if (event.tid != event.pid) return added.size() == 2 && std::ranges::all_of(added, is_in_libc);
  return added.size() <= 3 && std::ranges::all_of(added.first(added.size() - 1), is_in_libc);
}

Stack mark_late(Stack whole, size_t copied) {
  for (size_t i = copied; i < whole.frames.size(); ++i) whole.frames[i].is_late = true;
  return whole;
}

}  // namespace

// Constructors run on the main thread too, and one of their callees could have had its return address in the same slot.
bool LateFrames::may_be_first_function(const sources::Event& event, const StackFrame& frame) {
  const target::Module* module = frame.mapping != nullptr ? frame.mapping->module.get() : nullptr;
  if (module == nullptr || !module->binary || is_in_libc(frame)) return false;
  if (event.tid != event.pid) return true;
  const binary::Binary& binary = *module->binary;
  if (binary.program_entry() == 0) return false;
  constexpr size_t most_mains = 1024;
  if (mains_.size() == most_mains) mains_.clear();
  const auto [known, is_new] = mains_.try_emplace(module->index);
  if (is_new) {
    for (const binary::FunctionSymbol& symbol : binary::read_function_symbols(binary)) {
      if (symbol.name == "main" && !symbol.is_local) known->second = {symbol.start, symbol.size};
    }
  }
  const auto [start, size] = known->second;
  return binary.code_address(frame.mapping->offset_of(frame.address)).value_or(0) - start < size;
}

const Stack* LateFrames::add_entry_frames(const target::AddressSpace& space, const sources::Event& event,
                                          const Stack& cut, ThreadState& state) {
  if (cut.frames.empty() || !may_be_first_function(event, cut.frames.back())) return nullptr;
  const target::Snapshot& user = std::get<sources::Sampled>(event.what).user;
  if (state.entry_bytes.empty()) {
    if (event.time_ns < state.next_read_ns) return nullptr;
    state.next_read_ns = event.time_ns + 20 * millisecond;
    const Stack& live = unwinder_.unwind_live(space, user, event.tid);
    if (!adds_only_entry_frames(event, cut, live)) return nullptr;
    state.entry_sp = live.frames[cut.frames.size()].sp;
    std::vector<uint8_t>& bytes = state.entry_bytes;
    bytes.resize(std::min<uint64_t>(live.frames.back().sp - state.entry_sp, 4096) + 2 * saved_registers_size);
    bytes.resize(target::read_memory(static_cast<pid_t>(event.tid), state.entry_sp - saved_registers_size, bytes));
  }
  target::Snapshot extended = user;
  extended.more_stack.push_back(
      {state.entry_bytes.data(), state.entry_bytes.size(), state.entry_sp - saved_registers_size});
  const Stack& whole = unwinder_.unwind_live(space, extended, 0);
  if (!adds_only_entry_frames(event, cut, whole) || whole.frames[cut.frames.size()].sp != state.entry_sp)
    return nullptr;
  stack_ = mark_late(whole, cut.frames.size());
  return &stack_;
}

void LateFrames::read_wait(const target::AddressSpace& space, const sources::Event& wait, ThreadState& state) {
  const target::Snapshot& user = std::get<sources::Sampled>(wait.what).user;
  const Stack& cut = unwinder_.unwind(space, user);
  const bool has_unread = target::has_unread_frames(cut);
  if (cut.ending != Ending::stack_unreadable && !has_unread) return;
  const Stack& whole = unwinder_.unwind_at_standstill(space, user, wait.tid);
  if (whole.frames.size() <= cut.frames.size() && (!has_unread || target::has_unread_frames(whole))) return;
  state.wait_stack = mark_late(whole, cut.frames.size());
  state.wait_read_ns = now_ns();
}

std::optional<Stack> LateFrames::take_wait(ThreadState& state, uint64_t resumed_ns) {
  Stack walked = std::exchange(state.wait_stack, {});
  if (walked.frames.empty() || resumed_ns <= state.wait_read_ns) return std::nullopt;
  return walked;
}

void map_untouched_pages(const sources::Event& event) {
  constexpr uint64_t largest_copy = 64 << 10;
  const Region& copy = std::get<sources::Sampled>(event.what).user.stack;
  std::vector<uint8_t> ignored(largest_copy - std::min(largest_copy, copy.size));
  target::read_memory(static_cast<pid_t>(event.tid), copy.end(), ignored);
}

}  // namespace unspool::collect
