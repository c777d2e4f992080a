#include "verify/stepped_unwinder.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "arch/architectures.h"
#include "process/remote_code.h"
#include "unwind/walker.h"

namespace unspool::verify {
namespace {

class RestrictedCode : public process::RemoteCode {
 public:
  RestrictedCode(const process::AddressSpace& space, RuleCache& cache, std::optional<Method> only)
      : RemoteCode(space, cache, tables_for(only)), only_(only) {}

  std::optional<Method> only_source() const { return only_; }

 private:
  std::optional<Method> only_;
};

class TargetStack {
 public:
  static constexpr uint64_t page_size = 4096;
  using Buffer = std::array<uint8_t, page_size + 7>;

  TargetStack(Stepper& stepper, uint64_t sp, Buffer& buffer) : stepper_(stepper), sp_(sp), buffer_(buffer) {
    move_window(sp);
  }

  Region window() const { return window_; }

  bool read(uint64_t address, uint64_t& word) {
    constexpr uint64_t withheld = 1024;  // more than any red zone, and less than any signal frame and its handler
    if (sp_ - 1 - address < withheld) return false;
    if (!window_.contains(address, sizeof word)) move_window(address);
    return window_.read(address, word);
  }

 private:
  // Up to the end of a page, so that no page is read that the walk does not need.
  void move_window(uint64_t start) {
    const uint64_t size = page_size - (start + 7) % page_size + 7;
    window_ = {buffer_.data(), stepper_.read(start, std::span(buffer_).first(size)), start};
  }

  Stepper& stepper_;
  uint64_t sp_;
  Buffer& buffer_;
  Region window_;
};

struct AnswerSink {
  static constexpr uint64_t max_frames = 1 << 20;

  Answer* answer;

  uint64_t count() const { return answer->frames.size(); }
  uint64_t room() const { return max_frames - count(); }

  void add(const Position& frame) const {
    answer->frames.push_back({frame.pc, frame.sp, frame.interrupted});
    answer->methods.push_back(frame.method);
  }
};

}  // namespace

process::TablePreference tables_for(std::optional<Method> only_source) {
  if (only_source == Method::sframe) return process::TablePreference::sframe_first;
  return only_source == Method::dwarf ? process::TablePreference::dwarf_only : process::TablePreference::dwarf_first;
}

struct SteppedUnwinder::State {
  State(Stepper& target, std::optional<Method> only) : stepper(target), only_source(only) {}

  Stepper& stepper;
  std::optional<Method> only_source;
  RuleCache cache;
  std::array<RememberedStack<HostArch>, 16> last_walks;
  TargetStack::Buffer buffer;
  Answer answer;
};

SteppedUnwinder::SteppedUnwinder(Stepper& stepper, std::optional<Method> only_source)
    : state_(std::make_unique<State>(stepper, only_source)) {}

SteppedUnwinder::~SteppedUnwinder() = default;

const Answer& SteppedUnwinder::unwind(const Stop& stop, const process::AddressSpace& space) {
  Answer& answer = state_->answer;
  answer.frames.clear();
  answer.methods.clear();
  answer.ending = Ending::unsupported;
  visit_architecture(stop.registers.machine, [&]<class Arch>(Arch) {
    Registers<Arch> registers = stop.registers.registers_as<Arch>();
    RestrictedCode code(space, state_->cache, state_->only_source);
    TargetStack stack(state_->stepper, registers.values[Arch::sp], state_->buffer);
    RememberedStack<Arch>* last_walk = nullptr;
    if constexpr (std::is_same_v<Arch, HostArch>) {
      last_walk = &state_->last_walks[stop.thread % state_->last_walks.size()];
    }
    AnswerSink sink = {&answer};
    answer.ending = Walker(registers, true, stack, code).walk(sink, last_walk);
  });
  return answer;
}

}  // namespace unspool::verify
