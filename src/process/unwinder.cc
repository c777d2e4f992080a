#include "process/unwinder.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "arch/architectures.h"
#include "process/remote_code.h"
#include "unwind/walker.h"

namespace unspool::process {
namespace {

struct CopiedStack {
  Region bytes;

  Region window() const { return bytes; }
  bool read(uint64_t address, uint64_t& word) const { return bytes.read(address, word); }
};

struct FrameList {
  FoundFrame* frames;
  RemoteCode* code;
  uint64_t size = 0;

  uint64_t count() const { return size; }
  uint64_t room() const { return max_frames - size; }

  void add(const Position& frame) {
    frames[size++] = {frame.instruction(), code->mapping_at(frame.instruction()), frame.method};
  }
};

}  // namespace

struct Unwinder::State {
  RuleCache cache;
  std::array<FoundFrame, max_frames> frames;
  // Threads share these by their ids, which is safe: remembered frames are checked before they are used. They serve
  // only the host's architecture, where speed matters most.
  std::array<RememberedStack<HostArch>, 16> last_walks;
};

Unwinder::Unwinder() : state_(std::make_unique<State>()) {}
Unwinder::~Unwinder() = default;

void Unwinder::prefetch(const AddressSpace& space, const Snapshot& snapshot) {
  constexpr uint64_t busiest_part = 2048;
  RemoteCode(space, state_->cache).prefetch(snapshot.pc);
  for (uint64_t offset = 0; offset < std::min(snapshot.stack.size, busiest_part); offset += 64) {
    __builtin_prefetch(snapshot.stack.data + offset);
  }
}

Unwound Unwinder::unwind(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid) {
  RemoteCode code(space, state_->cache);
  FrameList list = {state_->frames.data(), &code};
  Ending ending = Ending::unsupported;
  const bool supported = visit_architecture(snapshot.machine, [&]<class Arch>(Arch) {
    Registers<Arch> registers;
    registers.known = snapshot.known;
    std::copy_n(snapshot.registers.begin(), Arch::register_count, registers.values);
    CopiedStack stack = {snapshot.stack};
    RememberedStack<Arch>* last_walk = nullptr;
    if constexpr (std::is_same_v<Arch, HostArch>) last_walk = &state_->last_walks[tid % state_->last_walks.size()];
    ending = Walker(registers, true, stack, code).walk(list, last_walk);
  });
  if (!supported) list.add({.pc = snapshot.pc, .interrupted = true});
  return {{list.frames, list.size}, ending};
}

}  // namespace unspool::process
