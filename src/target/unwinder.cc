#include "target/unwinder.h"

#include <array>
#include <type_traits>

#include "target/chain_follower.h"
#include "target/copied_memory.h"
#include "target/live_memory.h"
#include "target/remote_code.h"
#include "target/stack_reader.h"
#include "unwind/arch/architectures.h"
#include "unwind/walker.h"

namespace unspool::target {
namespace {

struct FrameList {
  FoundFrame* frames;
  RemoteCode* code;
  uint64_t size = 0;

  uint64_t count() const { return size; }
  uint64_t room() const { return max_frames - size; }

  void add(const Frame& frame) {
    frames[size++] = {frame.instruction(), frame.sp, code->mapping_at(frame.instruction()), frame.method, frame.fp};
  }
};

// `last_walk` may be null.
Unwound walk(const Snapshot& snapshot, CopiedMemory memory, RemoteCode code, FoundFrame* frames,
             RememberedStack<HostArch>* last_walk, std::span<uint8_t> buffer = {}) {
  FrameList list = {frames, &code};
  Ending ending = Ending::unsupported;
  const bool supported = visit_architecture(snapshot.machine, [&]<class Arch>(Arch) {
    Registers<Arch> registers = snapshot.registers_as<Arch>();
    RememberedStack<Arch>* remembered = nullptr;
    if constexpr (std::is_same_v<Arch, HostArch>) remembered = last_walk;
    StackReader stack(memory, snapshot.stack, buffer);
    ending = Walker(registers, true, stack, code).walk(list, remembered);
  });
  if (!supported) list.add({.pc = snapshot.pc, .interrupted = true});
  return {{list.frames, list.size}, ending};
}

}  // namespace

struct Unwinder::State {
  RemoteCode code_of(const AddressSpace& space) { return {space, cache, tables}; }

  binary::TablePreference tables;
  RuleCache cache;
  ChainFollower chains;
  std::array<FoundFrame, max_frames> frames;
  std::array<FoundFrame, max_frames> late_frames;
  std::array<uint8_t, 64 << 10> live_bytes;
  // Threads share these by their ids, which is safe: remembered frames are checked before they are used. They serve
  // only the host's architecture, where speed matters most.
  std::array<RememberedStack<HostArch>, 16> last_walks;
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

Unwound Unwinder::unwind(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid) {
  return walk(snapshot, CopiedMemory(snapshot), state_->code_of(space), state_->frames.data(),
              &state_->last_walks[tid % state_->last_walks.size()]);
}

Unwound Unwinder::follow_chain(const AddressSpace& space, const Snapshot& snapshot, const Chain& chain) {
  if (snapshot.pc == 0) return {{}, chain.kind == Chain::Kind::leaf_only ? Ending::not_recorded : Ending::chain_ended};
  RemoteCode code = state_->code_of(space);
  FoundFrame* const frames = state_->frames.data();
  frames[0] = {.address = snapshot.pc, .mapping = code.mapping_at(snapshot.pc)};
  const Module* module = frames[0].mapping != nullptr ? frames[0].mapping->module : nullptr;
  if (module != nullptr && module->is_unsupported) return {{frames, 1}, Ending::unsupported};
  Unwound top = {{frames, 1}, Ending::chain_ended};
  // A remembered frame would come without its fp.
  if (chain.kind == Chain::Kind::frame_pointers && !snapshot.stack.empty()) {
    top = walk(snapshot, CopiedMemory(snapshot), code, frames, nullptr);
  }
  return state_->chains.follow(code, snapshot, chain, top);
}

Unwound Unwinder::unwind_live(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid) {
  LiveMemory live(static_cast<pid_t>(tid));
  return walk(snapshot, CopiedMemory(snapshot, tid != 0 ? &live : nullptr), state_->code_of(space),
              state_->late_frames.data(), nullptr, state_->live_bytes);
}

}  // namespace unspool::target
