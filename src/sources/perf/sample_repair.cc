#include "sources/perf/sample_repair.h"

#include <algorithm>

#include "support/clock.h"
#include "unwind/arch/aarch64/traits.h"

namespace unspool::sources {
namespace {

constexpr size_t most_waiting_samples = 1000;  // of one thread
constexpr size_t most_waiting_exits = 256;
constexpr uint64_t longest_exit = 5 * second;

Sampled& sample_of(Event& event) { return std::get<Sampled>(event.what); }

}  // namespace

// The state shows by a signal frame at sp that holds the present value of every register that delivery leaves alone,
// and of the link register.
void undo_half_delivered_signal(target::Snapshot& user) {
  constexpr unsigned handler_arguments = 3;
  if (user.machine != AArch64::elf_machine) return;
  const uint64_t context = user.registers[AArch64::sp] + AArch64::signal_context_offset;
  auto saved = user.registers;
  for (unsigned number = 0; number < AArch64::register_count; ++number) {
    if ((user.known >> number & 1) == 0) return;
    if (!user.stack.read(context + AArch64::context_offsets[number], saved[number])) return;
    const bool may_differ =
        number < handler_arguments || number == AArch64::fp || number == AArch64::sp || number == AArch64::pc;
    if (!may_differ && saved[number] != user.registers[number]) return;
  }
  if (saved[AArch64::pc] == 0) return;  // a new program's registers, over a stack of zeros
  user.registers = saved;
  user.pc = saved[AArch64::pc];
}

void SampleRepair::add(Event&& event, std::vector<Event>& out) {
  release_exits(event.time_ns, out);
  if (const auto* sample = std::get_if<Sampled>(&event.what)) {
    if (!sample->probe && sample->source != StackSource::walked) return take_sample(event, thread_of(event), out);
  } else if (const auto* chain = std::get_if<DeferredChain>(&event.what)) {
    return release_chainless(thread_of(event), *chain, out);
  } else if (const auto* mapped = std::get_if<Mapped>(&event.what)) {
    Thread& thread = thread_of(event);
    if (thread.in_exec) thread.new_code.emplace_back(mapped->mapping.start, mapped->mapping.end);
  } else if (const auto* renamed = std::get_if<Renamed>(&event.what)) {
    Thread& thread = thread_of(event);
    if (renamed->by_exec) release_chainless(thread, {}, out);
    release_stackless(thread, !renamed->by_exec, out);
    thread = {.in_exec = renamed->by_exec, .chainless = std::move(thread.chainless)};
  } else if (std::holds_alternative<Forked>(event.what)) {
    release_all(thread_of(event), true, out);
    thread_of(event) = {};
  } else if (std::holds_alternative<Exited>(event.what)) {
    Thread& thread = thread_of(event);
    release_all(thread, false, out);
    thread = {.has_exited = true};
    exits_.push_back(std::move(event));
    return;
  }
  out.push_back(std::move(event));
}

void SampleRepair::finish(std::vector<Event>& out) {
  for (auto& [key, thread] : threads_) release_all(thread, true, out);
  release_exits(UINT64_MAX, out);
}

// An exit is dropped if its id has passed to a new thread.
void SampleRepair::release_exits(uint64_t time_ns, std::vector<Event>& out) {
  while (exits_.size() > most_waiting_exits || (!exits_.empty() && exits_[0].time_ns + longest_exit < time_ns)) {
    const auto thread = threads_.find(uint64_t{exits_[0].pid} << 32 | exits_[0].tid);
    if (thread != threads_.end() && thread->second.has_exited) {
      release_all(thread->second, false, out);
      threads_.erase(thread);
      out.push_back(std::move(exits_[0]));
    }
    exits_.pop_front();
  }
}

void SampleRepair::take_sample(Event& event, Thread& thread, std::vector<Event>& out) {
  Sampled& sample = sample_of(event);
  if (sample.in_kernel && sample.source == StackSource::copy) undo_half_delivered_signal(sample.user);
  if (sample.leaves_cpu) {
    if (sample.user.machine == 0 || (thread.in_exec && sample.user.stack.empty())) sample.source = StackSource::none;
    if (!thread.has_exited) out.push_back(std::move(event));
    return;
  }
  const bool is_chain_lost =
      !thread.chainless.empty() && sample_of(thread.chainless[0]).chain_cookie != sample.chain_cookie;
  if (is_chain_lost || thread.chainless.size() == most_waiting_samples) release_chainless(thread, {}, out);
  if (sample.chain_cookie == 0) return check_user_stack(event, thread, out);
  thread.chainless.push_back(std::move(event));
}

// A tick in the kernel comes with no stack bytes in two cases. The thread may have touched a new stack page, and then
// its stack is cut. Or exec or exit has taken its memory away, and then there is no user stack to find. The thread's
// next event shows which.
void SampleRepair::check_user_stack(Event& event, Thread& thread, std::vector<Event>& out) {
  Sampled& sample = sample_of(event);
  const bool is_bare = sample.source == StackSource::copy && sample.user.stack.empty();
  if (thread.in_exec) {
    const auto holds_pc = [&](const auto& code) { return sample.user.pc - code.first < code.second - code.first; };
    thread.in_exec = sample.in_kernel && (is_bare || std::ranges::none_of(thread.new_code, holds_pc));
  }
  if (sample.source == StackSource::leaf_only) {
    // It has no stack in any case.
  } else if (thread.in_exec || thread.has_exited || sample.user.machine == 0) {
    sample.source = StackSource::none;
  } else if (sample.in_kernel && is_bare) {
    if (thread.stackless.size() == most_waiting_samples) release_stackless(thread, true, out);
    thread.stackless.push_back(std::move(event));
    return;
  } else {
    release_stackless(thread, true, out);
  }
  out.push_back(std::move(event));
}

// A chain without a cookie stands for one that was lost.
void SampleRepair::release_chainless(Thread& thread, const DeferredChain& chain, std::vector<Event>& out) {
  if (thread.chainless.empty()) return;
  if (chain.cookie != 0 && chain.cookie != sample_of(thread.chainless[0]).chain_cookie) return;
  for (Event& event : std::exchange(thread.chainless, {})) {
    if (Sampled& sample = sample_of(event); !chain.listed.frames.empty()) {
      sample.listed.frames = chain.listed.frames;
      if (sample.user.pc == 0) sample.user.pc = chain.listed.frames[0].address;
    }
    check_user_stack(event, thread, out);
  }
}

void SampleRepair::release_stackless(Thread& thread, bool had_user_stack, std::vector<Event>& out) {
  for (Event& event : thread.stackless) {
    if (!had_user_stack) sample_of(event).source = StackSource::none;
    out.push_back(std::move(event));
  }
  thread.stackless.clear();
}

void SampleRepair::release_all(Thread& thread, bool had_user_stack, std::vector<Event>& out) {
  release_chainless(thread, {}, out);
  release_stackless(thread, had_user_stack, out);
}

}  // namespace unspool::sources
