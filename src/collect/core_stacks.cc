#include "collect/core_stacks.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "collect/deadlocks.h"
#include "collect/stack_interner.h"
#include "sources/core/dumped_thread.h"
#include "support/clock.h"
#include "support/numbers.h"
#include "target/runtimes/jit/code_reader.h"
#include "target/runtimes/process_runtimes.h"
#include "target/unwinder.h"
#include "unwind/arch/architectures.h"

namespace unspool::collect {
namespace {

using namespace sources::core;

constexpr size_t most_frames_in_all = 1 << 21;

// Without a binary's code and tables, the walker could only guess at the callers.
void end_at_missing_binary(target::Stack& stack) {
  const auto last = std::ranges::find_if(stack.frames, [](const target::StackFrame& frame) {
    return frame.mapping != nullptr && frame.mapping->module && !frame.mapping->module->binary;
  });
  if (last == stack.frames.end()) return;
  stack.frames.erase(last + 1, stack.frames.end());
  stack.ending = Ending::no_unwind_info;
}

class CoreUnwinder {
 public:
  CoreUnwinder(const CoreFile& core, CoreMemory& memory, target::AddressSpace space)
      : core_(core), memory_(memory), space_(std::move(space)) {
    space_.generated_code = std::make_shared<target::jit::CodeReader>(&memory);
    space_.runtimes = std::make_shared<target::ProcessRuntimes>(&memory);
  }

  const target::AddressSpace& space() const { return space_; }

  target::Stack unwind(const DumpedThread& thread) {
    target::Snapshot snapshot = snapshot_of(core_, thread);
    const target::StackFrame first = {.address = snapshot.pc, .mapping = space_.find(snapshot.pc)};
    if (frame_count_ > most_frames_in_all) return {{first}, Ending::depth_limit};
    if (core_.files.empty()) return {{first}, Ending::no_unwind_info};
    visit_architecture(core_.machine, [&]<class Arch>(Arch) {
      const uint64_t sp = snapshot.registers[Arch::sp];
      snapshot.stack = memory_.read(sp - Arch::red_zone, top_of_stack_);
      if (snapshot.stack.empty()) snapshot.stack = memory_.read(sp, top_of_stack_);
    });
    // The memory is not read through the thread, but 0 would mean that there is none. With one time for all threads,
    // generated code is read once.
    constexpr pid_t any_thread = 1;
    space_.generated_code->set_sample(any_thread, start_ns_);
    space_.runtimes->set_sample(space_, any_thread, now_ns());
    target::Stack stack = unwinder_.unwind_at_standstill(space_, snapshot, memory_);
    frame_count_ += stack.frames.size();
    end_at_missing_binary(stack);
    return stack;
  }

 private:
  const CoreFile& core_;
  CoreMemory& memory_;
  target::AddressSpace space_;
  target::Unwinder unwinder_;
  std::vector<uint8_t> top_of_stack_ = std::vector<uint8_t>(32 << 10);
  uint64_t start_ns_ = now_ns();
  size_t frame_count_ = 0;
};

profile::ThreadState state_of(const std::optional<DumpedCall>& call) {
  if (!call) return {};
  return {call->is_waiting ? "sleeping" : "running",
          call->name != nullptr ? call->name : fmt::format("syscall_{}", call->number)};
}

}  // namespace

profile::ThreadStacks read_core_stacks(const CoreBytes& bytes, FileSearch search, const NameFrames& name_frames) {
  CoreFile core = parse_core(bytes);
  profile::ThreadStacks result = {.pid = core.pid, .is_core = true, .command = core.command};
  if (core.signal != 0) result.signal = {core.signal, core.signal_code, core.fault_address};
  std::ranges::sort(std::span(core.threads).subspan(result.signal ? 1 : 0), {}, &DumpedThread::tid);

  std::set<std::string> warned;
  const Warn show = std::move(search.warn);
  search.warn = [&](const std::string& sentence) {
    if (!warned.insert(sentence).second) return;
    result.warnings.push_back(sentence);
    if (show) show(sentence);
  };
  if (core.whole_size > bytes.size()) {
    search.warn(fmt::format("The core is truncated: it has {} of {} bytes.", with_commas(bytes.size()),
                            with_commas(core.whole_size)));
  }
  if (!core.has_all_notes) search.warn("The core's notes are cut or damaged, so threads may be missing.");

  CoreMemory memory(bytes, core);
  CoreUnwinder unwinder(core, memory, map_modules(bytes, core, memory, search));
  profile::Builder builder;
  StackInterner interner(builder);
  StackInterner::ThreadCache cache;
  profile::ModuleId generated_code = profile::no_id;
  std::vector<ThreadLocking> locking;
  for (const DumpedThread& thread : core.threads) {
    const target::Stack stack = unwinder.unwind(thread);
    builder.add_sample({0, builder.thread({core.pid, thread.tid, core.name}),
                        interner.intern({core.pid, unwinder.space(), generated_code}, stack, {}, cache), stack.ending});
    const std::optional<DumpedCall> call = system_call_of(core, thread, memory);
    result.states.push_back(state_of(call));
    locking.push_back({own_id_of(core, thread, memory),
                       call && call->futex ? sources::find_mutex_wait(*call->futex, memory) : std::nullopt});
  }
  name_frames(builder, interner.origins());
  result.profile = std::move(builder.profile());
  find_deadlocks(locking, result);
  return result;
}

}  // namespace unspool::collect
