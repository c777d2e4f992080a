#include "process/unwinder.h"

#include <algorithm>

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
  std::vector<FoundFrame>& frames;
  RemoteCode& code;

  uint64_t count() const { return frames.size(); }

  bool add(const Position& frame) {
    if (frames.size() == max_frames) return false;
    frames.push_back({frame.instruction(), code.mapping_at(frame.instruction()), frame.method});
    return true;
  }
};

}  // namespace

Ending Unwinder::unwind(const AddressSpace& space, const Snapshot& snapshot, std::vector<FoundFrame>& frames) {
  frames.clear();
  RemoteCode code(space, *cache_);
  FrameList list = {frames, code};
  Ending ending = Ending::unsupported;
  const bool supported = visit_architecture(snapshot.machine, [&]<class Arch>(Arch) {
    Registers<Arch> registers;
    registers.known = snapshot.known;
    std::copy_n(snapshot.registers.begin(), Arch::register_count, registers.values);
    CopiedStack stack = {snapshot.stack};
    ending = Walker(registers, true, stack, code).walk(list);
  });
  if (!supported) list.add({.pc = snapshot.pc, .interrupted = true});
  return ending;
}

}  // namespace unspool::process
