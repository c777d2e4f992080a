#include "target/snapshot_walk.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "target/runtimes/go/stack_switches.h"
#include "target/runtimes/runtime.h"
#include "unwind/walker.h"

namespace unspool::target {
namespace {

struct FrameList {
  std::vector<StackFrame>* frames;
  RemoteCode* code;
  size_t earlier = frames->size();  // from before the walker was started

  uint64_t count() const { return frames->size() - earlier; }
  uint64_t room() const { return max_frames - std::min(max_frames, frames->size()); }

  void add(const Frame& frame) {
    frames->push_back(
        {frame.instruction(), frame.sp, code->mapping_at(frame.instruction()), frame.method, false, frame.fp});
  }
};

// A stack of 32-bit words. It has no window, since the walker's fast path reads 64-bit ones.
class NarrowStackReader : StackReader {
 public:
  using StackReader::StackReader;

  static Region window() { return {}; }

  bool read(uint64_t address, uint64_t& word) {
    const bool is_low_half = StackReader::read(address, word);
    if (!is_low_half && !StackReader::read(address - 4, word)) return false;
    word = is_low_half ? word & UINT32_MAX : word >> 32;
    return true;
  }
};

template <class Arch>
class ArchitectureWalk : SnapshotWalk {
 public:
  ArchitectureWalk(const SnapshotWalk& walk, Stack& result) : SnapshotWalk(walk), result_(result) {}

  void run() {
    std::optional<Frame> next = first_frame();
    while (next) {
      const size_t start = result_.frames.size();
      FrameList list = {&result_.frames, &code};
      result_.ending = Walker(registers_, next->interrupted, stack_, code).walk_from(*next, list);
      if (shown_address_ && start < result_.frames.size()) result_.frames[start].address = *shown_address_;
      shown_address_.reset();
      next = resume(next_caller());
    }
  }

 private:
  std::optional<Frame> first_frame() {
    Frame frame = {registers_.values[Arch::pc], registers_.values[Arch::sp], registers_.get_or_zero(Arch::fp),
                   Method::context, true};
    Instruction last;
    if (!snapshot.has_run_instruction || !Arch::decode(code.locate(frame.pc).instructions, frame.pc, last))
      return frame;
    if (last.flow == Flow::ret && !has_link_register<Arch>) {
      FrameList{&result_.frames, &code}.add(frame);
      result_.ending = Ending::bad_return_address;
      return resume(search_for({0, frame.sp, frame.fp}));
    }
    if (last.is_call()) frame.sp += Arch::call_push_size;
    if (last.flow == Flow::next) shown_address_ = std::exchange(frame.pc, frame.pc + last.length);
    registers_.set(Arch::pc, frame.pc);
    registers_.set(Arch::sp, frame.sp);
    return frame;
  }

  std::optional<Frame> next_caller() {
    if (result_.ending == Ending::stack_unreadable) {
      Runtime* runtime = code.owner_of(result_.frames.back().address);
      return runtime != nullptr ? caller_by(*runtime) : go_.find_caller(result_);
    }
    return result_.ending == Ending::bad_return_address ? caller_behind_probe() : std::nullopt;
  }

  // A runtime that adds no frame must still lead up the stack.
  std::optional<Frame> caller_by(Runtime& runtime) {
    const StackFrame last = result_.frames.back();
    const bool has_registers = last.is_interrupted() && std::popcount(registers_.known) == Arch::register_count;
    const std::optional<Frame> caller =
        runtime.unwind(*runtime_sample, has_registers ? registers_.values : nullptr, result_);
    if (!caller || caller->sp > last.sp) return caller;
    result_.ending = Ending::stack_loop;
    return std::nullopt;
  }

  std::optional<Frame> caller_behind_probe() {
    const StackFrame& last = result_.frames.back();
    const Frame callee = {last.pc(), last.sp, last.fp, last.method, last.is_interrupted()};
    Row row;
    Frame caller;
    if (code.find_row(last.address, row).error != TableError::none ||
        FrameView<Arch, Reader>(callee, result_.frames.size() == 1 ? &registers_ : nullptr, stack_)
                .apply(row, Method::dwarf, caller) != EvaluationError::none ||
        !is_probe_trampoline(space, caller.pc)) {
      return std::nullopt;
    }
    const auto saved =
        std::ranges::find(snapshot.probed_returns, caller.sp - Arch::call_push_size, &ProbedReturn::entry_sp);
    if (saved == snapshot.probed_returns.end()) return search_for(caller);
    caller.pc = saved->address;
    return caller;
  }

  std::optional<Frame> search_for(const Frame& caller) {
    const std::optional<LostReturns::Caller> found =
        lost_returns.find_caller(space, code, memory, result_.frames.back(), caller);
    if (!found) return std::nullopt;
    shown_address_ = found->function;
    return found->frame;
  }

  std::optional<Frame> resume(const std::optional<Frame>& caller) {
    if (!caller) return std::nullopt;
    registers_.known = 0;
    registers_.set(Arch::pc, caller->pc);
    registers_.set(Arch::sp, caller->sp);
    registers_.set(Arch::fp, caller->fp);
    return caller;
  }

  using Reader = std::conditional_t<word_size<Arch> == 4, NarrowStackReader, StackReader>;

  Stack& result_;
  Registers<Arch> registers_ = snapshot.registers_as<Arch>();
  Reader stack_{memory, snapshot.stack, buffer};
  go::StackSwitches go_{snapshot, memory};
  std::optional<uint64_t> shown_address_;  // of the next frame, in place of the one that it is walked from
};

}  // namespace

uint16_t machine_of(const Snapshot& snapshot, RemoteCode& code) {
  const Mapping* mapping = snapshot.machine == EM_X86_64 ? code.mapping_at(snapshot.pc) : nullptr;
  const bool is_32_bit =
      mapping != nullptr && mapping->module && mapping->module->binary && mapping->module->binary->machine() == EM_386;
  return is_32_bit ? EM_386 : snapshot.machine;
}

void SnapshotWalk::run(Stack& result) const {
  result.frames.clear();
  result.ending = Ending::unsupported;
  if (!visit_walkable(machine_of(snapshot, code),
                      [&]<class Arch>(Arch) { ArchitectureWalk<Arch>(*this, result).run(); }))
    FrameList{&result.frames, &code}.add({.pc = snapshot.pc, .interrupted = true});
}

}  // namespace unspool::target
