#include "target/unwinder.h"

#include <algorithm>
#include <array>

#include "target/chain_follower.h"
#include "target/live_memory.h"
#include "target/memory.h"
#include "target/remote_code.h"
#include "target/runtimes/go/code.h"
#include "target/runtimes/go/frame_filter.h"
#include "target/runtimes/jit/frame_records.h"
#include "target/runtimes/process_runtimes.h"
#include "target/snapshot_walk.h"
#include "unwind/arch/architectures.h"

namespace unspool::target {
namespace {

bool is_cut_in_go(const Stack& stack) {
  return stack.ending == Ending::stack_unreadable && !stack.frames.empty() &&
         go::Code::at(stack.frames.back().mapping, stack.frames.back().address);
}

ProcessRuntimes* runtimes_of(const AddressSpace& space) {
  return space.runtimes && !space.runtimes->empty() ? space.runtimes.get() : nullptr;
}

}  // namespace

struct Unwinder::State {
  RemoteCode code_of(const AddressSpace& space) { return {space, cache, tables}; }

  void walk(const AddressSpace& space, const Snapshot& snapshot, Stack& result, Memory* rest = nullptr) {
    CopiedMemory memory(snapshot, rest);
    RemoteCode code = code_of(space);
    SnapshotWalk{space, snapshot, memory, code, lost_returns, live_bytes, nullptr}.run(result);
  }

  void walk_with_runtimes(const AddressSpace& space, const Snapshot& snapshot, Stack& result, Memory* rest = nullptr,
                          bool is_standstill = false) {
    ProcessRuntimes* runtimes = runtimes_of(space);
    if (runtimes == nullptr) return walk(space, snapshot, result, rest);
    CopiedMemory memory(snapshot, rest);
    const RuntimeSample sample = runtimes->sample(space, snapshot, memory, is_standstill);
    runtimes->prepare(sample);
    RemoteCode code(space, cache, tables, runtimes);
    SnapshotWalk{space, snapshot, memory, code, lost_returns, live_bytes, &sample}.run(result);
    runtimes->finish(sample, result);
  }

  const Stack& finished(const AddressSpace& space, Stack& walked) {
    if (RemoteCode code = code_of(space); space.has_anonymous_code()) jit::mark_skipped_callers(code, walked);
    go_frames.apply(walked);
    return walked;
  }

  binary::TablePreference tables;
  RuleCache cache;
  Stack stack;
  ChainFollower chains{stack};
  go::FrameFilter go_frames;
  LostReturns lost_returns;
  Stack live_stack;
  std::array<uint8_t, 64 << 10> live_bytes;
};

Unwinder::Unwinder(binary::TablePreference tables) : state_(std::make_unique<State>()) { state_->tables = tables; }
Unwinder::~Unwinder() = default;

// Between batches the cache is evicted by the target, and a batch would miss most of its lines one by one.
void Unwinder::expect(size_t snapshots) {
  constexpr size_t worth_a_sweep = 64;
  if (snapshots >= worth_a_sweep) state_->cache.prefetch_all();
}

// The outer frames mostly lie where those of the last stack did.
void Unwinder::prefetch(const AddressSpace& space, const Snapshot& snapshot) {
  constexpr uint64_t innermost_part = 1024;
  const Region& copy = snapshot.stack;
  const uint64_t sp = snapshot.registers[HostArch::sp];
  const Region top = copy.from(sp, innermost_part);
  for (uint64_t offset = 0; offset < top.size; offset += 64) __builtin_prefetch(top.data + offset);
  for (const StackFrame& frame : state_->stack.frames) {
    const uint64_t slot = frame.sp - sizeof(uint64_t);
    if (slot > sp && copy.contains(slot)) __builtin_prefetch(copy.data + (slot - copy.address));
  }
  state_->code_of(space).prefetch(snapshot.pc);
}

const Stack& Unwinder::unwind(const AddressSpace& space, const Snapshot& snapshot, const Stack& chain) {
  Stack& stack = state_->stack;
  RemoteCode code = state_->code_of(space);
  state_->walk_with_runtimes(space, snapshot, stack);
  if (!chain.frames.empty() && is_cut_in_go(stack))
    state_->chains.follow(code, snapshot, StackSource::frame_pointers, chain);
  return state_->finished(space, stack);
}

const Stack& Unwinder::follow_chain(const AddressSpace& space, const Snapshot& snapshot, StackSource source,
                                    const Stack& chain) {
  Stack& stack = state_->stack;
  stack.frames.clear();
  stack.ending = snapshot.pc == 0 && source == StackSource::leaf_only ? Ending::not_recorded : Ending::chain_ended;
  if (snapshot.pc == 0) return stack;
  RemoteCode code = state_->code_of(space);
  const Mapping* mapping = code.mapping_at(snapshot.pc);
  stack.frames.push_back({.address = snapshot.pc, .mapping = mapping});
  if (mapping != nullptr && mapping->module != nullptr && mapping->module->is_unsupported) {
    stack.ending = Ending::unsupported;
    return stack;
  }
  if (source == StackSource::frame_pointers && !snapshot.stack.empty()) state_->walk(space, snapshot, stack);
  if (stack.ending != Ending::complete) state_->chains.follow(code, snapshot, source, chain);
  return state_->finished(space, stack);
}

void Unwinder::add_runtime_frames(const AddressSpace& space, const Snapshot& snapshot, Stack& walked) {
  ProcessRuntimes* runtimes = runtimes_of(space);
  if (runtimes == nullptr || std::ranges::any_of(walked.frames, &StackFrame::managed)) return;
  CopiedMemory memory(snapshot);
  const RuntimeSample sample = runtimes->sample(space, snapshot, memory, /*is_standstill=*/false);
  runtimes->prepare(sample);
  runtimes->finish(sample, walked);
}

const Stack& Unwinder::unwind_live(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid) {
  LiveMemory live(static_cast<pid_t>(tid));
  state_->walk_with_runtimes(space, snapshot, state_->live_stack, tid != 0 ? &live : nullptr);
  return state_->finished(space, state_->live_stack);
}

const Stack& Unwinder::unwind_at_standstill(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid) {
  LiveMemory live(static_cast<pid_t>(tid));
  return unwind_at_standstill(space, snapshot, live);
}

const Stack& Unwinder::unwind_at_standstill(const AddressSpace& space, const Snapshot& snapshot, Memory& memory) {
  state_->walk_with_runtimes(space, snapshot, state_->live_stack, &memory, /*is_standstill=*/true);
  return state_->finished(space, state_->live_stack);
}

}  // namespace unspool::target
