#include "audit/verify/stepped_unwinder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "target/memory.h"
#include "target/remote_code.h"
#include "unwind/arch/architectures.h"
#include "unwind/walker.h"

namespace unspool::verify {
namespace {

constexpr uint64_t page_size = 4096;

// Like a sample, it lacks what lies just below sp.
class MemoryWithoutRedZone final : public target::Memory {
 public:
  MemoryWithoutRedZone(target::Memory& whole, uint64_t sp) : whole_(whole), sp_(sp) {}

  // Up to the end of a page, so that no page is read that the walk does not need.
  Region view(uint64_t address, std::span<uint8_t> buffer) override {
    constexpr uint64_t withheld = 1024;  // more than any red zone, and less than any signal frame and its handler
    if (sp_ - 1 - address < withheld) return {};
    const uint64_t to_page_end = page_size - (address + 7) % page_size + 7;
    return whole_.read(address, buffer.first(std::min({buffer.size(), to_page_end, sp_ - withheld - address + 7})));
  }

 private:
  target::Memory& whole_;
  uint64_t sp_;
};

struct AnswerSink {
  static constexpr uint64_t max_frames = 1 << 20;

  Answer* answer;

  uint64_t count() const { return answer->frames.size(); }
  uint64_t room() const { return max_frames - count(); }

  void add(const Frame& frame) const {
    answer->frames.push_back({frame.pc, frame.sp, frame.interrupted});
    answer->methods.push_back(frame.method);
  }
};

}  // namespace

binary::TablePreference tables_for(std::optional<Method> only_source) {
  if (only_source == Method::sframe) return binary::TablePreference::sframe_first;
  return only_source == Method::dwarf ? binary::TablePreference::dwarf_only : binary::TablePreference::dwarf_first;
}

template <class Arch>
class SteppedUnwinder::Code : public target::RemoteCode {
 public:
  Code(SteppedUnwinder& owner, const target::AddressSpace& space, bool uses_caches)
      : RemoteCode(space, owner.cache_, tables_for(owner.only_source_)), owner_(owner), uses_caches_(uses_caches) {}

  PackedRule cached(uint64_t pc, bool interrupted) {
    return uses_caches_ ? RemoteCode::cached(pc, interrupted) : PackedRule{};
  }

  bool predicts() const { return uses_caches_ && owner_.as_library_; }
  PredictionTable& predictions() const { return owner_.predictions_; }
  static AddressRange confirmed_returns() { return {}; }

  std::optional<Method> only_source() const { return owner_.only_source_; }

  bool derive_row(uint64_t address, Row& row) { return !owner_.as_library_ && RemoteCode::derive_row(address, row); }

  CodeSite locate(uint64_t address) {
    const CodeSite site = RemoteCode::locate(address);
    return site.executable || !has_link_register<Arch> ? site : trampoline_near(address);
  }

 private:
  // qemu-user has no vDSO, and returns from signals through the start of an anonymous page.
  CodeSite trampoline_near(uint64_t address) {
    const uint64_t page = (address + 1) & ~uint64_t{4095};
    if (address + 1 - page > trampoline_.size()) return {};
    const Region code = owner_.stepper_.memory().read(page, trampoline_);
    return Arch::is_signal_return(code, page, false) ? CodeSite{true, code} : CodeSite{};
  }

  SteppedUnwinder& owner_;
  bool uses_caches_;
  std::array<uint8_t, 8> trampoline_;
};

template <class Arch, class Sink>
Ending SteppedUnwinder::walk(const Stop& stop, const target::AddressSpace& space, bool uses_caches, Sink sink) {
  Registers<Arch> registers = stop.registers.registers_as<Arch>();
  Code<Arch> code(*this, space, uses_caches);
  const uint64_t sp = registers.values[Arch::sp];
  MemoryWithoutRedZone memory(stepper_.memory(), sp);
  std::array<uint8_t, page_size + 7> buffer;
  target::StackReader stack(memory, memory.view(sp, buffer), buffer);
  return Walker(registers, true, stack, code).walk(sink);
}

const Answer& SteppedUnwinder::unwind(const Stop& stop, const target::AddressSpace& space) {
  answer_.frames.clear();
  answer_.methods.clear();
  answer_.ending = Ending::unsupported;
  visit_architecture(stop.registers.machine, [&]<class Arch>(Arch) {
    if (as_library_ && std::exchange(predicted_version_, space.version()) != space.version())
      predictions_.erase<Arch>(0, UINT64_MAX);
    answer_.ending = walk<Arch>(stop, space, true, AnswerSink{&answer_});
    if (!as_library_) return;
    Answer uncached;
    uncached.ending = walk<Arch>(stop, space, false, AnswerSink{&uncached});
    answer_.depends_on_caches = uncached.frames != answer_.frames || uncached.ending != answer_.ending;
  });
  return answer_;
}

}  // namespace unspool::verify
