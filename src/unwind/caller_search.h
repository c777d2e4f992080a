#pragma once

// Finding one frame's caller with no help from the cache: by its CFI row, then its code, then the frame pointer.
//
// A search is a list of candidates. Each is a function that returns a Step or declines, and the first that does not
// decline decides; the last never declines. The table's row is read once and never changed. Any other row is in the
// search's space, where it lasts until the next one is made.

#include <cstdint>
#include <new>
#include <optional>

#include "unwind/follow_code.h"
#include "unwind/interfaces.h"
#include "unwind/nearby_code.h"
#include "unwind/non_local_jump.h"
#include "unwind/prologue.h"
#include "unwind/row_forms.h"
#include "unwind/step.h"
#include "unwind/unwind_context.h"

namespace unspool {

template <class Arch, StackMemory Memory, CodeSource Code>
class CallerSearch : Callee<Arch, Memory, Code> {
  using Base = Callee<Arch, Memory, Code>;
  using Base::by_row, Base::by_rule, Base::code, Base::frame, Base::memory, Base::registers;
  using Self = CallerSearch;

 public:
  CallerSearch(const Base& callee, SearchSpace<Arch>& space) : Base(callee), space_(space) {}

  Step run() {
    new (&space_.site) CodeSite(code.locate(frame.instruction()));  // in place: a copy would wait for its stores
    if (!space_.site.executable) return outside_code();
    __builtin_prefetch(instructions().from(frame.pc).data);  // arrives while the table is searched
    lookup_ = code.find_row(frame.instruction(), space_.table_row);
    return first_of<&Self::at_signal_trampoline,  //
                    &Self::at_fiber_exit,         //
                    &Self::by_only_source,        //
                    &Self::without_table_row,     //
                    &Self::by_ordinary_row,       //
                    &Self::by_unusual_row>();
  }

 private:
  struct DerivedRow {
    const Row& row;  // meaningless if there is no confidence
    Confidence confidence;
  };

  [[gnu::noinline]] Step by_unusual_row() {
    return first_of<&Self::in_landing_throw,          //
                    &Self::in_non_local_jump,         //
                    &Self::in_context_switch,         //
                    &Self::at_undescribed_root,       //
                    &Self::in_jump_to_main,           //
                    &Self::after_clone,               //
                    &Self::by_code_over_suspect_row,  //
                    &Self::with_link_above_frame,     //
                    &Self::by_checked_table_row>();
  }

  // No table can cover the instructions that a new thread shares with its parent, and no rule for them may be cached.
  [[gnu::noinline]] Step by_code_or_frame_pointer(Ending otherwise) {
    const bool is_shared = may_be_new_thread();
    if (is_shared && registers != nullptr && registers->has(Arch::system_call_result) &&
        registers->values[Arch::system_call_result] == 0) {
      return Step::end(Ending::complete);
    }
    Step step = is_thread_entry() ? Step::outermost()
                                  : first_of<&Self::by_function_entry,  //
                                             &Self::by_prologue,        //
                                             &Self::by_followed_code>(follow(thorough_search), otherwise);
    if (is_shared) step.rule = {};
    return step;
  }

  // Each result is built over the last, since a temporary for each would add to a signal handler's stack.
  template <auto... Candidates, class... Arguments>
  [[gnu::always_inline]] Step first_of(const Arguments&... arguments) {
    Step step;
    static_cast<void>(((new (&step) Step((this->*Candidates)(arguments...)))->declined() && ...));
    return step;
  }

  // Candidates for any frame

  // A jump to nowhere, such as a call through a null pointer, has not touched the stack yet.
  [[gnu::noinline]] Step outside_code() {
    if (!allows(Method::code)) return by_frame_pointer(Ending::no_unwind_info);
    Step step = frame.interrupted ? by_row(entry_row<Arch>, Method::code) : Step::decline();
    if (step.declined() || step.ended()) step = by_frame_pointer(Ending::no_unwind_info);
    step.rule = {};
    return step;
  }

  // The walker knows this rule, and reads the signal frame itself.
  Step at_signal_trampoline() {
    return Arch::is_signal_return(instructions(), frame.pc, frame.interrupted) && !is_after_trampoline()
               ? Step::end(Ending::stack_unreadable, PackedRule::of(PackedRule::Shape::signal_frame))
               : Step::decline();
  }

  Step at_fiber_exit() {
    return !frame.interrupted && Arch::is_fiber_exit(instructions(), frame.pc) ? Step::outermost() : Step::decline();
  }

  // A walk that is confined to one source still ends at a thread's entry and in a throw, as any other does.
  Step by_only_source() {
    if (!only_source()) return Step::decline();
    if (has_table_row() ? table_row().is_outermost() : is_in_stub(frame.instruction())) return Step::outermost();
    if ((code.cached(frame.pc, frame.interrupted).bits & ~PackedRule::interrupted) == needs_frame_pointer.bits) {
      return Step::end(Ending::no_unwind_info);
    }
    return first_of<&Self::in_landing_throw, &Self::in_non_local_jump, &Self::by_allowed_source>();
  }

  Step by_allowed_source() {
    if (has_table_row() && allows(lookup_.method)) return by_table_row();
    return allows(Method::code) ? by_code_or_frame_pointer(Ending::no_unwind_info)
                                : by_frame_pointer(Ending::no_unwind_info);
  }

  Step without_table_row() {
    if (has_table_row()) return Step::decline();
    if (lookup_.error == TableError::left_to_runtime) return Step::end(Ending::stack_unreadable);
    return by_code_or_frame_pointer(lookup_.error == TableError::not_covered ? Ending::no_unwind_info
                                                                             : Ending::bad_table);
  }

  // Candidates for a frame with a table row

  // Most searches end here.
  [[gnu::always_inline]] Step by_ordinary_row() {
    const PackedRule rule = pack<Arch>(table_row(), lookup_.method);
    if (!rule.has_distances() || frame.interrupted || is_entry_row<Arch>(table_row()) ||
        mentions_exception_registers<Arch>(table_row())) [[unlikely]] {
      return Step::decline();
    }
    Step step = by_rule(rule);
    step.row = &table_row();
    if (!step.found()) step.status = Step::Status::declined;
    return step;
  }

  // The frame's saved registers and return address are being overwritten with the handler's. Its callers' frames last
  // until its epilogue, which may store the handler's address in one of them.
  [[gnu::noinline]] Step in_landing_throw() {
    if (!has_table_row() || !saves_exception_registers<Arch>(table_row()) ||
        !must_reach_handler<Arch>(instructions(), frame.pc)) {
      return Step::decline();
    }
    Step step = Step::end(Ending::bad_return_address);
    const bool is_leaving = frame.interrupted && runs_straight_out<Arch>(instructions(), frame.pc);
    if (!is_leaving && row_from_unwind_context(static_cast<const Base&>(*this), table_row(), space_.other_row))
      step = by_row(space_.other_row, lookup_.method);
    step.rule = {};
    return step;
  }

  // The registers are partly those of another stack.
  Step in_non_local_jump() {
    return has_table_row() && is_in_non_local_jump() ? Step::end(Ending::bad_return_address) : Step::decline();
  }

  // AArch64's functions that switch fibers have the entry's row throughout, whatever the link register holds.
  Step in_context_switch() {
    if constexpr (requires { Arch::link_in_saved_context; }) {
      if (!is_entry_row<Arch>(table_row())) return Step::decline();
      if (const Rule link = Arch::link_in_saved_context(instructions(), frame.pc);
          link.kind != Rule::Kind::same_value) {
        Row& row = space_.other_row = entry_row<Arch>;
        row.set(Arch::return_column, link);
        row.describes_all_saves = false;
        return by_row(row, Method::code);
      }
      if (frame.interrupted && Arch::may_follow_fiber_exit(instructions(), frame.pc)) {
        Step step = by_table_row();
        if (step.found() && Arch::is_fiber_exit(instructions(), step.caller.pc)) step = Step::end(Ending::complete);
        step.rule = {};
        return step;
      }
    }
    return Step::decline();
  }

  // An outermost frame whose row does not say so. Before version 3 SFrame cannot, and assemblers wrote an ordinary row.
  // In an entry stub, a landing pad for branches may come before the row that does.
  Step at_undescribed_root() {
    const bool is_root =
        (lookup_.method == Method::sframe && is_thread_entry()) ||
        (is_entry_row<Arch>(table_row()) && (Arch::is_in_fiber_exit(instructions(), frame.pc) ||
                                             (has_link_register<Arch> && is_in_stub(frame.instruction()))));
    return is_root ? Step::outermost() : Step::decline();
  }

  // A static program's main is called through a landing pad and a jump, which follow the entry stub and share its row.
  Step in_jump_to_main() {
    if constexpr (has_link_register<Arch>) {
      const bool may_be = frame.interrupted && table_row().is_outermost();
      const uint64_t start = may_be ? start_of_jump_stub<Arch>(instructions(), frame.pc) : 0;
      if (start != 0 && !is_in_stub(start) && is_in_stub(start - 1)) return by_row(entry_row<Arch>, Method::code);
    }
    return Step::decline();
  }

  // A new thread starts with its parent's link register, and a table may cover the instructions that the two share.
  Step after_clone() {
    return has_link_register<Arch> && is_entry_row<Arch>(table_row()) && may_be_new_thread()
               ? by_code_or_frame_pointer(Ending::no_unwind_info)
               : Step::decline();
  }

  // With a link register a wrong row gives a plausible caller, so it has to be known by its form.
  Step by_code_over_suspect_row() {
    if constexpr (has_link_register<Arch>) {
      const Row* row = is_row_suspect() ? row_to_replace_suspect() : nullptr;
      if (row != nullptr && has_cfa_on_stack<Arch>(*row) &&
          (!table_row().cfa.is_offset_from(row->cfa.base) || table_row().cfa.offset != row->cfa.offset)) {
        return by_row(*row, Method::code);
      }
    }
    return Step::decline();
  }

  Step with_link_above_frame() {
    return has_link_register<Arch> && saves_link_above_frame<Arch>(table_row()) ? Step::end(Ending::bad_table)
                                                                                : Step::decline();
  }

  [[gnu::always_inline]] Step by_checked_table_row() {
    const Step by_table = by_table_row();
    if (by_table.status == Step::Status::needs_registers || by_table.ended_with(Ending::complete)) return by_table;
    return first_of<&Self::double_check, &Self::by_copy_of_saved_sp, &Self::after_failed_row>(by_table);
  }

  // Candidates that are given the result of the table's row

  // Handwritten code often has a table that leaves out some or all of what it does to the stack, and the slot that the
  // table then names may well hold a stale return address. So at a return, or where the row is the mere default, ask
  // the code too; it wins only if it is certain.
  [[gnu::always_inline]] Step double_check(const Step& by_table) {
    if (!by_table.found()) return Step::decline();
    const bool is_default = is_entry_row<Arch>(table_row());
    if (!frame.interrupted && !is_default) return by_table;
    const auto [row, confidence] =
        follow(is_default ? FollowLimits{thorough_search.instructions, 3, true} : FollowLimits{1, 1, true});
    if (confidence != Confidence::certain || (row.cfa.base != Arch::sp && row.cfa.base != Arch::fp)) return by_table;
    const Step by_code = by_row(row, Method::code);
    // The table's rule must not be cached just because this stack has no caller where the code looks.
    if (by_code.ended() && frame.interrupted) return Step::end(by_code.ending);
    return by_code.found() && by_code.caller.sp != by_table.caller.sp ? by_code : by_table;
  }

  // The row finds the CFA through a word in the red zone, which perf's copy of the stack lacks. Code that keeps its
  // saved sp there while sp moves also has it in the frame, to return by. Taking the first word that would do is a
  // guess, like any other frame pointer.
  [[gnu::noinline]] Step by_copy_of_saved_sp(const Step& by_table) {
    Row* const row = row_that_lacks_red_zone();
    if (row == nullptr) return Step::decline();
    constexpr int32_t longest_search = 4096;
    uint64_t word = 0;
    for (int32_t offset = 0; offset < longest_search && memory.read(frame.sp + offset, word); offset += 8) {
      if (word - (frame.sp + offset) >= longest_search) continue;
      row->cfa.operand = offset;
      Step step = by_row(*row, Method::code, space_.site.load_bias);
      step.rule = {};
      step.caller.method = Method::frame_pointer;
      if (step.found()) return step;
    }
    return Step::end(by_table.ending);
  }

  // Either the row is wrong or the stack is. Only a rule that is certain is cached in place of a table's.
  [[gnu::always_inline]] Step after_failed_row(const Step& by_table) {
    // Stacks are cut far more often than rows are wrong, and past a call may lie another function.
    const bool seems_cut = by_table.ending == Ending::stack_unreadable;
    if (seems_cut && !frame.interrupted) return Step::end(by_table.ending);
    const auto [row, confidence] = follow(thorough_search);
    const bool is_usable = confidence >= (seems_cut ? Confidence::likely : Confidence::guessed);
    Step step = is_usable ? by_row(row, Method::code) : Step::decline();
    if (step.declined() || step.ended()) {
      const bool is_row_right = seems_cut || confidence >= Confidence::likely;
      step = is_row_right ? Step::end(by_table.ending) : by_frame_pointer(by_table.ending);
    }
    if (confidence != Confidence::certain) step.rule = {};
    return step;
  }

  // Candidates that are given the result of following the code, and the ending for a frame that nothing unwinds

  // What looks like a function's entry may be the label of a computed goto, so this declines if its row fails.
  Step by_function_entry(const DerivedRow& followed, Ending /*otherwise*/) {
    if constexpr (DerivesRows<Code>) {
      Row row;
      if (followed.confidence >= Confidence::likely || !code.derive_row(frame.instruction(), row))
        return Step::decline();
      if constexpr (has_link_register<Arch>) {
        if (is_entry_row<Arch>(row)) {
          if (!frame.interrupted || is_inside_frame<Arch>(instructions(), frame.pc)) return Step::decline();
          row = entry_row<Arch>;  // what was saved is popped
        }
      }
      Step step = by_row(row, Method::code);
      if (!step.ended() || step.ending == Ending::stack_unreadable || step.ending == Ending::complete) {
        step.row = &(space_.other_row = row);
        return step;
      }
    }
    return Step::decline();
  }

  Step by_prologue(const DerivedRow& followed, Ending otherwise) {
    if constexpr (has_link_register<Arch>) {
      if (followed.confidence <= Confidence::weak) return by_followed_code(row_by_prologue(), otherwise);
    }
    return Step::decline();
  }

  [[gnu::always_inline]] Step by_followed_code(const DerivedRow& followed, Ending otherwise) {
    if (followed.confidence == Confidence::none) return by_frame_pointer(otherwise);
    Step step = by_row(followed.row, Method::code);
    if (!step.ended()) return step;
    if (followed.confidence == Confidence::certain) return Step::end(step.ending);
    const bool is_cut = step.ending == Ending::stack_unreadable && followed.confidence == Confidence::likely;
    step = by_frame_pointer(is_cut ? Ending::stack_unreadable : otherwise);
    if (!step.found()) step.rule = {};  // on another stack the code's rule may serve
    return step;
  }

  // Steps that candidates share

  Step by_table_row() { return by_row(table_row(), lookup_.method, space_.site.load_bias); }

  Step by_frame_pointer(Ending otherwise) {
    if (!allows(Method::frame_pointer)) return Step::end(otherwise, needs_frame_pointer);
    Step step = by_row(frame_record_row<Arch>, Method::frame_pointer);
    if (!step.found() && otherwise != Ending::no_unwind_info) step = Step::end(otherwise);
    if (step.found() && !Arch::has_frame_record_at_top) {
      step.caller.sp = sp_by_own_record(step.caller);
      step.rule = PackedRule::of(PackedRule::Shape::general);  // the caller's sp depends on who the caller is
    }
    return step;
  }

  // The end of a callee's record is only a lower bound on its caller's sp. If the caller's table counts from sp, where
  // that puts the caller's own record tells the rest.
  uint64_t sp_by_own_record(const Frame& caller) {
    const Row* row = table_row_at(caller.instruction());
    if (row == nullptr || !row->cfa.is_offset_from(Arch::sp)) return caller.sp;
    const Rule fp = row->rule(Arch::fp);
    const uint64_t sp = caller.fp - fp.operand - row->cfa.offset;
    return fp.kind == Rule::Kind::at_cfa && sp - caller.sp < largest_frame ? sp : caller.sp;
  }

  // Rows

  bool has_table_row() const { return lookup_.error == TableError::none; }
  const Row& table_row() const { return space_.table_row; }

  const Row* table_row_at(uint64_t address) {
    return code.find_row(address, space_.other_row).error == TableError::none ? &space_.other_row : nullptr;
  }

  DerivedRow follow(FollowLimits limits) {
    return {space_.other_row, follow_code<Arch>(instructions(), frame, limits, space_.other_row, space_.follower)};
  }

  DerivedRow row_by_prologue() {
    const uint64_t link =
        registers != nullptr ? Arch::strip_return_address(registers->get_or_zero(Arch::return_column)) : 0;
    const bool found = instructions().contains(frame.instruction()) &&
                       row_from_prologue<Arch>(instructions(), frame, link, space_.other_row, space_.follower);
    return {space_.other_row, found ? Confidence::guessed : Confidence::none};
  }

  // The table's row with its CFA in the loaded form, if that is loaded from below sp and cannot be read.
  [[gnu::noinline]] Row* row_that_lacks_red_zone() {
    const CfaRule cfa = cfa_loaded_by_sp<Arch>(table_row());
    uint64_t word = 0;
    if (!frame.interrupted || cfa.operand >= 0 || memory.read(frame.sp + cfa.operand, word)) return nullptr;
    space_.other_row = table_row();
    space_.other_row.cfa = cfa;
    return &space_.other_row;
  }

  const Row* row_to_replace_suspect() {
    const bool is_in_prologue = is_in_undescribed_prologue();
    const auto [row, confidence] = follow(thorough_search);
    if (confidence >= Confidence::likely) return &row;
    if (!is_in_prologue) return confidence == Confidence::guessed && leaves_link_in_place<Arch>(row) ? &row : nullptr;
    const DerivedRow by_prologue = row_by_prologue();
    return by_prologue.confidence != Confidence::none ? &by_prologue.row : nullptr;
  }

  // Facts about the frame

  const Region& instructions() const { return space_.site.instructions; }

  std::optional<Method> only_source() const {
    if constexpr (MayRestrictSource<Code>) return code.only_source();
    return std::nullopt;
  }

  // SFrame seldom covers a whole process, so DWARF always fills its gaps.
  bool allows(Method source) const {
    const Method only = only_source().value_or(source);
    return only == source || (only == Method::sframe && source == Method::dwarf);
  }

  bool is_in_stub(uint64_t address) const {
    return is_in_entry_stub<Arch>(instructions(), space_.site.program_entry, address);
  }

  [[gnu::noinline]] bool is_thread_entry() const {
    return is_in_stub(frame.instruction()) || Arch::is_thread_root(instructions(), frame.pc);
  }

  bool may_be_new_thread() const { return frame.interrupted && Arch::follows_clone(instructions(), frame.pc); }

  // A sample in the system call that ends a signal has the same pc as one at the entry of the next function.
  [[gnu::noinline]] bool is_after_trampoline() {
    uint64_t word = 0;
    return !has_link_register<Arch> && frame.interrupted && memory.read(frame.sp, word) &&
           is_return_address<Arch>(code, word);
  }

  // In the last instructions of a throw, in a longjmp or in a switch of fibers.
  [[gnu::noinline]] bool is_in_non_local_jump() {
    if constexpr (has_link_register<Arch>) {
      if (!frame.interrupted || saves_exception_registers<Arch>(table_row())) return false;
      if (is_between_two_stacks<Arch>(instructions(), frame.pc, table_row())) return true;
      // A large frame is taken down by a register too, but then there is still a frame.
      const uint64_t move = final_move_of_sp<Arch>(instructions(), frame.pc);
      const Row* at_move = move != 0 ? table_row_at(move) : nullptr;
      return at_move != nullptr && is_entry_row<Arch>(*at_move);
    }
    return false;
  }

  // A call overwrites the link register, so no table can be right that has its default row at the next call too.
  bool is_row_suspect() {
    if (saves_link_above_frame<Arch>(table_row())) return table_row().cfa.is_offset_from(Arch::sp);
    // Clang 14 describes no epilogue, and GCC 12 leaves an SVE frame's expression in force to the end of one.
    if (!leaves_link_in_place<Arch>(table_row()))
      return frame.interrupted && is_in_epilogue<Arch>(instructions(), frame.pc);
    if (!frame.interrupted || is_in_undescribed_prologue()) return true;
    const uint64_t call = next_call<Arch>(instructions(), frame.pc);
    const Row* at_call = call != 0 ? table_row_at(call) : nullptr;
    return at_call != nullptr && (leaves_link_in_place<Arch>(*at_call) || saves_link_above_frame<Arch>(*at_call));
  }

  // Clang 14 describes a prologue only at its end.
  bool is_in_undescribed_prologue() const {
    return frame.interrupted && leaves_link_in_place<Arch>(table_row()) &&
           has_just_lowered_sp<Arch>(instructions(), frame.pc);
  }

  // Cached where the frame pointer is ruled out, to spare the search that led to it.
  static constexpr PackedRule needs_frame_pointer = PackedRule::of(PackedRule::Shape::general, Method::frame_pointer);

  SearchSpace<Arch>& space_;
  TableLookup lookup_;
};

}  // namespace unspool
