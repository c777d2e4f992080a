#include "target/unwinder.h"

#include <algorithm>
#include <array>

#include "target/chain_follower.h"
#include "target/live_memory.h"
#include "target/memory.h"
#include "target/remote_code.h"
#include "target/runtimes/go/frame_filter.h"
#include "target/runtimes/go/stack_switches.h"
#include "unwind/arch/architectures.h"
#include "unwind/walker.h"

namespace unspool::target {
namespace {

struct FrameList {
  std::vector<StackFrame>* frames;
  RemoteCode* code;
  size_t earlier = frames->size();  // from another stack

  uint64_t count() const { return frames->size() - earlier; }
  uint64_t room() const { return max_frames - std::min(max_frames, frames->size()); }

  void add(const Frame& frame) {
    frames->push_back(
        {frame.instruction(), frame.sp, code->mapping_at(frame.instruction()), frame.method, false, frame.fp});
  }
};

template <class Arch>
void walk_stacks(const Snapshot& snapshot, Memory& memory, RemoteCode& code, Stack& result, std::span<uint8_t> buffer) {
  Registers<Arch> registers = snapshot.registers_as<Arch>();
  StackReader stack(memory, snapshot.stack, buffer);
  FrameList list = {&result.frames, &code};
  result.ending = Walker(registers, true, stack, code).walk(list);
  if (result.ending != Ending::stack_unreadable) return;
  go::StackSwitches switches(snapshot, memory);
  while (std::optional<Frame> caller =
             result.ending == Ending::stack_unreadable ? switches.find_caller(result) : std::nullopt) {
    registers.known = 0;
    registers.set(Arch::pc, caller->pc);
    registers.set(Arch::sp, caller->sp);
    registers.set(Arch::fp, caller->fp);
    list = {&result.frames, &code};
    result.ending = Walker(registers, caller->interrupted, stack, code).walk_from(*caller, list);
  }
}

void walk(const Snapshot& snapshot, CopiedMemory memory, RemoteCode code, Stack& result,
          std::span<uint8_t> buffer = {}) {
  result.frames.clear();
  result.ending = Ending::unsupported;
  if (!visit_architecture(snapshot.machine,
                          [&]<class Arch>(Arch) { walk_stacks<Arch>(snapshot, memory, code, result, buffer); }))
    FrameList{&result.frames, &code}.add({.pc = snapshot.pc, .interrupted = true});
}

bool is_cut_in_go(const Stack& stack) {
  return stack.ending == Ending::stack_unreadable &&
         go::Code::at(stack.frames.back().mapping, stack.frames.back().address);
}

}  // namespace

struct Unwinder::State {
  RemoteCode code_of(const AddressSpace& space) { return {space, cache, tables}; }

  const Stack& finished(Stack& walked) {
    go_frames.apply(walked);
    return walked;
  }

  binary::TablePreference tables;
  RuleCache cache;
  Stack stack;
  ChainFollower chains{stack};
  go::FrameFilter go_frames;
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

void Unwinder::prefetch(const AddressSpace& space, const Snapshot& snapshot) {
  constexpr uint64_t busiest_part = 2048;
  state_->code_of(space).prefetch(snapshot.pc);
  const Region top = snapshot.stack.from(snapshot.registers[HostArch::sp], busiest_part);
  for (uint64_t offset = 0; offset < top.size; offset += 64) __builtin_prefetch(top.data + offset);
}

const Stack& Unwinder::unwind(const AddressSpace& space, const Snapshot& snapshot, const Stack& chain) {
  Stack& stack = state_->stack;
  RemoteCode code = state_->code_of(space);
  walk(snapshot, CopiedMemory(snapshot), code, stack);
  if (!chain.frames.empty() && is_cut_in_go(stack))
    state_->chains.follow(code, snapshot, StackSource::frame_pointers, chain);
  return state_->finished(stack);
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
  if (source == StackSource::frame_pointers && !snapshot.stack.empty())
    walk(snapshot, CopiedMemory(snapshot), code, stack);
  if (stack.ending != Ending::complete) state_->chains.follow(code, snapshot, source, chain);
  return state_->finished(stack);
}

const Stack& Unwinder::unwind_live(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid) {
  LiveMemory live(static_cast<pid_t>(tid));
  walk(snapshot, CopiedMemory(snapshot, tid != 0 ? &live : nullptr), state_->code_of(space), state_->live_stack,
       state_->live_bytes);
  return state_->finished(state_->live_stack);
}

}  // namespace unspool::target
