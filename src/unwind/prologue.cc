// This file is compiled once for each architecture with a link register, which UNSPOOL_ARCH names.

#include "unwind/prologue.h"

#include <new>

#include "unwind/arch/architectures.h"
#include "unwind/frame_state.h"
#include "unwind/nearby_code.h"

namespace unspool {
namespace {

constexpr int longest_prologue = 48;  // in instructions
constexpr int longest_function = 16384;

template <class Arch>
class PrologueSearch {
 public:
  PrologueSearch(const Region& code, const Frame& frame) : code_(code), frame_(frame) {}

  bool find_row(uint64_t link, Row& row) {
    const uint64_t save = frame_.interrupted ? save_that_has_run(link) : nearest_save();
    if (save == 0 && !frame_.interrupted) return false;
    run_prologue(save != 0 ? save : frame_.pc);
    return make_row(save != 0, row);
  }

 private:
  bool step_back(uint64_t& at) { return Arch::decode(code_, at = Arch::previous_instruction(code_, at), instruction_); }
  bool saves_link() const { return moves_link<Arch>(instruction_, Operation::Kind::store); }

  uint64_t nearest_save() {
    uint64_t at = frame_.pc;
    for (int count = 0; count < longest_function && step_back(at); ++count) {
      if (saves_link()) return at;
    }
    return 0;
  }

  // The nearest one from which a path leads to the pc. Going backwards, [low, high] is the latest stretch known to lead
  // there, and `in_stretch` says that the instruction at hand runs on into it.
  uint64_t save_that_has_run(uint64_t link) {
    uint64_t high = frame_.pc;
    for (int count = 0;
         count < longest_prologue && Arch::decode(code_, high, instruction_) && instruction_.falls_through(); ++count) {
      if (saves_link()) return 0;
      high += instruction_.length;
    }
    const uint64_t entry = step_back(link) && instruction_.flow == Flow::call ? instruction_.target : 0;
    uint64_t low = frame_.pc;
    bool in_stretch = true;
    uint64_t at = frame_.pc;
    for (int count = 0; count < longest_function && at != entry && step_back(at); ++count) {
      in_stretch = in_stretch && (instruction_.falls_through() || instruction_.is_call());
      const bool jumps = instruction_.is_branch() || instruction_.flow == Flow::jump;
      if (!in_stretch && (jumps ? instruction_.target - low <= high - low : instruction_.flow == Flow::jump_table)) {
        in_stretch = true;
        high = at;
      }
      if (in_stretch) low = at;
      if (saves_link()) return in_stretch || is_inside_frame<Arch>(code_, frame_.pc) ? at : 0;
      if (in_stretch && moves_link<Arch>(instruction_, Operation::Kind::load)) return 0;
    }
    return 0;
  }

  // From where the code that runs into `middle` begins, to the first change of flow after it, or to the pc.
  void run_prologue(uint64_t middle) {
    uint64_t start = middle;
    for (uint64_t at = middle, count = 0; count < longest_prologue && step_back(at) && instruction_.falls_through();
         ++count) {
      start = at;
    }
    for (uint64_t at = start; at < frame_.pc && Arch::decode(code_, at, instruction_); at += instruction_.length) {
      if (at > middle && instruction_.flow != Flow::next) break;
      state_.execute(instruction_);
    }
  }

  bool make_row(bool has_saved_link, Row& row) const {
    row.reset(Arch::return_column);
    row.describes_all_saves = false;
    for (const uint8_t reg : {Arch::fp, Arch::return_column}) {
      const auto* slot = has_saved_link ? state_.slot_holding(SymbolicValue::of_register(reg)) : nullptr;
      if (slot != nullptr && slot->address.is_offset_from(Arch::sp) && slot->address.offset() < 0) {
        row.set(reg, {Rule::Kind::at_cfa, 0, slot->address.offset()});
      }
    }
    const SymbolicValue fp = state_.value(Arch::fp);
    const bool has_record = row.has_rule(Arch::fp) && fp.is_offset_from(Arch::sp) &&
                            int64_t{fp.offset()} + Arch::frame_record_cfa_offset - 16 == row.rule(Arch::fp).operand;
    if (!has_record && state_.is_realigned()) return false;
    const int64_t distance = has_record ? fp.offset() : state_.sp().offset();
    // Where sp has risen, what was run is an epilogue.
    row.cfa = {CfaRule::Kind::register_offset, has_record ? Arch::fp : Arch::sp,
               static_cast<int32_t>(distance > 0 ? 0 : -distance), 0};
    return row.has_rule(Arch::return_column) == has_saved_link;
  }

  const Region& code_;
  const Frame& frame_;
  Instruction instruction_;
  FrameState<Arch, Start::any_instruction> state_;
};

}  // namespace

template <class Arch>
bool row_from_prologue(const Region& code, const Frame& frame, uint64_t link, Row& row, FollowerSpace<Arch>& space) {
  static_assert(sizeof(PrologueSearch<Arch>) <= sizeof space);
  return (new (space.bytes) PrologueSearch<Arch>(code, frame))->find_row(link, row);
}

template <class Arch>
bool has_just_saved_link(const Region& code, uint64_t pc) {
  Instruction instruction;
  for (int count = 0; count < longest_prologue; ++count) {
    pc = Arch::previous_instruction(code, pc);
    if (!Arch::decode(code, pc, instruction) || instruction.flow != Flow::next) break;
    if (moves_link<Arch>(instruction, Operation::Kind::store)) return true;
  }
  return false;
}

template bool row_from_prologue<UNSPOOL_ARCH>(const Region&, const Frame&, uint64_t, Row&,
                                              FollowerSpace<UNSPOOL_ARCH>&);
template bool has_just_saved_link<UNSPOOL_ARCH>(const Region&, uint64_t);

}  // namespace unspool
