#include "process/unwinder.h"

#include <algorithm>
#include <array>
#include <optional>
#include <type_traits>

#include "arch/architectures.h"
#include "process/chain_follower.h"
#include "process/copied_stack.h"
#include "process/remote_code.h"
#include "unwind/walker.h"

namespace unspool::process {
namespace {

struct FrameList {
  FoundFrame* frames;
  RemoteCode* code;
  uint64_t size = 0;

  uint64_t count() const { return size; }
  uint64_t room() const { return max_frames - size; }

  void add(const Position& frame) {
    frames[size++] = {frame.instruction(), frame.sp, code->mapping_at(frame.instruction()), frame.method, frame.fp};
  }
};

// `last_walk` may be null.
Unwound walk(const Snapshot& snapshot, CopiedStack stack, RemoteCode code, FoundFrame* frames,
             RememberedStack<HostArch>* last_walk) {
  FrameList list = {frames, &code};
  Ending ending = Ending::unsupported;
  const bool supported = visit_architecture(snapshot.machine, [&]<class Arch>(Arch) {
    Registers<Arch> registers = snapshot.registers_as<Arch>();
    RememberedStack<Arch>* remembered = nullptr;
    if constexpr (std::is_same_v<Arch, HostArch>) remembered = last_walk;
    ending = Walker(registers, true, stack, code).walk(list, remembered);
  });
  if (!supported) list.add({.pc = snapshot.pc, .interrupted = true});
  return {{list.frames, list.size}, ending};
}

// The inner frames come and go, so it is the outermost few of the copy that must still be there: the word below each
// one's sp, where its callee keeps the return address or a saved register. Nothing if the copy has no such word.
std::optional<bool> still_agrees(const Snapshot& snapshot, std::span<const FoundFrame> frames, pid_t tid) {
  constexpr size_t most_compared = 8;
  if (frames.back().method == Method::signal_frame) frames = frames.first(frames.size() - 1);  // on another stack
  std::optional<bool> agrees;
  for (const FoundFrame& frame :
       frames.subspan(1).last(std::min({frames.size() - 1, frames.size() / 8 + 1, most_compared}))) {
    const uint64_t slot = frame.sp - sizeof(uint64_t);
    const Region* part = snapshot.part_holding(slot);
    if (part == nullptr || frame.method == Method::signal_frame) continue;
    std::array<uint8_t, sizeof(uint64_t)> live;
    agrees = read_memory(tid, slot, live) == live.size() &&
             std::ranges::equal(live, std::span(part->from(slot).data, live.size()));
    if (!*agrees) break;
  }
  return agrees;
}

}  // namespace

struct Unwinder::State {
  RemoteCode code_of(const AddressSpace& space) { return {space, cache, tables}; }

  TablePreference tables;
  RuleCache cache;
  ChainFollower chains;
  std::array<FoundFrame, max_frames> frames;
  std::array<FoundFrame, max_frames> late_frames;
  std::array<uint8_t, 64 << 10> live_bytes;
  // Threads share these by their ids, which is safe: remembered frames are checked before they are used. They serve
  // only the host's architecture, where speed matters most.
  std::array<RememberedStack<HostArch>, 16> last_walks;
};

Unwinder::Unwinder(TablePreference tables) : state_(std::make_unique<State>()) { state_->tables = tables; }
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
  return walk(snapshot, CopiedStack(snapshot), state_->code_of(space), state_->frames.data(),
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
    top = walk(snapshot, CopiedStack(snapshot), code, frames, nullptr);
  }
  return state_->chains.follow(code, snapshot, chain, top);
}

Unwound Unwinder::unwind_live(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid) {
  return walk(snapshot, {snapshot, static_cast<pid_t>(tid), state_->live_bytes}, state_->code_of(space),
              state_->late_frames.data(), nullptr);
}

Unwound Unwinder::finish_late(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid, const Unwound& cut,
                              bool is_recent) {
  const Unwound whole = unwind_live(space, snapshot, tid);
  // Agreement is asked for afterwards: then it also held while the rest was read.
  if (whole.ending != Ending::complete && whole.ending != Ending::depth_limit) return cut;
  if (!still_agrees(snapshot, cut.frames, static_cast<pid_t>(tid)).value_or(is_recent)) return cut;
  for (size_t i = cut.frames.size(); i < whole.frames.size(); ++i) {
    Method& method = state_->late_frames[i].method;
    if (method != Method::frame_pointer) method = Method::late;
  }
  return whole;
}

}  // namespace unspool::process
