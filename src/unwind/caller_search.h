#pragma once

// Finding one frame's caller with no help from the cache: by the tables, then the code, then the frame pointer.

#include <cstdint>

#include "unwind/follow_code.h"
#include "unwind/frame_view.h"
#include "unwind/landing.h"
#include "unwind/nearby_code.h"
#include "unwind/position.h"
#include "unwind/prologue.h"
#include "unwind/row_forms.h"

namespace unspool {

struct Step {
  enum class Status : uint8_t { found, ended, needs_registers };

  Status status = Status::ended;
  Ending ending = Ending::no_unwind_info;
  PackedRule rule;  // what to cache for the frame's pc, if anything
  Position caller;

  static Step end(Ending ending, PackedRule rule = {}) { return {Status::ended, ending, rule, {}}; }
  bool found() const { return status == Status::found; }
  bool is_complete() const { return status == Status::ended && ending == Ending::complete; }
};

// Whether a frame could return there. In code that cannot be read, it could anywhere.
template <class Arch, CodeSource Code>
bool is_return_address(Code& code, uint64_t address) {
  if (code.cached(address, false).exists()) return true;
  const CodeSite site = code.locate(address - 1);
  if (!site.executable) return false;
  return site.instructions.empty() || Arch::follows_call(site.instructions, address) ||
         Arch::is_signal_return(site.instructions, address, false) || Arch::is_fiber_exit(site.instructions, address);
}

template <class Arch, StackMemory Memory, CodeSource Code>
class CallerSearch {
 public:
  using View = FrameView<Arch, Memory>;

  // `lowest_sp` is the lowest that the walk has been so far.
  CallerSearch(const Position& frame, const Registers<Arch>* registers, Memory& memory, Code& code, uint64_t lowest_sp)
      : frame_(frame), registers_(registers), memory_(memory), code_(code), lowest_sp_(lowest_sp) {}

  Step by_packed_rule(PackedRule rule) {
    Step step = Step::end(Ending::no_unwind_info, rule);
    judge(View(frame_, registers_, memory_).apply(rule, step.caller), step);
    return step;
  }

  // When a caller is found, `row` is the row that gave it.
  Step run(Row& row) {
    site_ = code_.locate(frame_.instruction());
    if (!site_.executable)
      return allows(Method::code) ? outside_code(row) : by_frame_pointer(row, Ending::no_unwind_info);
    __builtin_prefetch(site_.instructions.from(frame_.pc).data);  // arrives while the table is searched
    const TableLookup lookup = code_.find_row(frame_.instruction(), row);
    if (Arch::is_signal_return(site_.instructions, frame_.pc, frame_.interrupted) && !is_after_trampoline()) {
      return Step::end(Ending::stack_unreadable, PackedRule::of(PackedRule::Shape::signal_frame));
    }
    if (!frame_.interrupted && Arch::is_fiber_exit(site_.instructions, frame_.pc)) return outermost();
    if constexpr (MayRestrictSource<Code>) {
      if (code_.only_source()) return by_only_source(lookup, row);
    }
    if (lookup.error != TableError::none) return without_tables(lookup.error, row);
    // Most frames end here, so this is kept clear of the calls below, for which a step must be built in memory.
    if (const PackedRule rule = pack<Arch>(row, lookup.method); rule.has_distances() && !frame_.interrupted &&
                                                                !is_entry_row<Arch>(row) &&
                                                                !mentions_exception_registers<Arch>(row)) [[likely]] {
      if (const Step step = by_packed_rule(rule); step.found()) [[likely]]
        return step;
    }
    return by_doubtful_row(row, lookup.method);
  }

 private:
  static constexpr uint64_t largest_frame = 8 << 20;

  // Cached where the frame pointer is ruled out, to spare the search that led to it.
  static constexpr PackedRule only_a_guess_is_left = PackedRule::of(PackedRule::Shape::general, Method::frame_pointer);

  // SFrame seldom covers a whole process, so DWARF always fills its gaps.
  bool allows(Method source) const {
    if constexpr (MayRestrictSource<Code>) {
      const Method only = code_.only_source().value_or(source);
      return only == source || (only == Method::sframe && source == Method::dwarf);
    }
    return true;
  }

  // A tick in the system call that ends a signal has the same pc as one at the entry of the next function.
  [[gnu::noinline]] bool is_after_trampoline() {
    uint64_t word = 0;
    return Arch::call_push_size != 0 && frame_.interrupted && memory_.read(frame_.sp, word) && is_return_address(word);
  }

  // Where a thread begins and where a throw lands are no matter of rules, so every source is told.
  Step by_only_source(const TableLookup& lookup, Row& row) {
    const bool has_row = lookup.error == TableError::none;
    if (has_row ? row.is_outermost()
                : is_in_entry_stub<Arch>(site_.instructions, site_.program_entry, frame_.instruction())) {
      return outermost();
    }
    if ((code_.cached(frame_.pc, frame_.interrupted).bits & ~PackedRule::interrupted) == only_a_guess_is_left.bits) {
      return Step::end(Ending::no_unwind_info);
    }
    if (has_row && is_landing(row)) return Step::end(Ending::bad_return_address);
    if (has_row && allows(lookup.method)) return by_row(row, lookup.method);
    return allows(Method::code) ? without_tables(TableError::not_covered, row)
                                : by_frame_pointer(row, Ending::no_unwind_info);
  }

  [[gnu::noinline]] bool is_where_thread_begins() const {
    return is_in_entry_stub<Arch>(site_.instructions, site_.program_entry, frame_.instruction()) ||
           Arch::is_thread_root(site_.instructions, frame_.pc);
  }

  [[gnu::noinline]] bool is_landing(Row& row) {
    if (saves_exception_registers<Arch>(row)) return is_bound_to_land<Arch>(site_.instructions, frame_.pc);
    if (!has_link_register<Arch> || !frame_.interrupted) return false;
    if (is_between_two_stacks(row)) return true;
    const uint64_t move = final_move_of_sp<Arch>(site_.instructions, frame_.pc);
    if (move == 0) return false;
    // A large frame is taken down by a register too, but then there is still a frame.
    const bool leaves_own_frame = code_.find_row(move, row).error == TableError::none && is_entry_row<Arch>(row);
    code_.find_row(frame_.instruction(), row);
    return leaves_own_frame;
  }

  // In a longjmp or a switch of fibers. Their tables may also make the saved context the CFA, which is no sp at all.
  bool is_between_two_stacks(const Row& row) const {
    if (is_entry_row<Arch>(row)) return loads_sp_after_link<Arch>(site_.instructions, frame_.pc);
    const CfaRule& cfa = row.cfa;
    return cfa.kind == CfaRule::Kind::register_offset && cfa.offset == 0 && cfa.base != Arch::sp &&
           cfa.base != Arch::fp && row.rule(row.return_column).kind == Rule::Kind::same_value &&
           !row.has_rule(Arch::sp);
  }

  // A static program's main is called through a landing pad and a jump, which follow the entry stub and share its row.
  bool is_in_jump_to_main(const Row& row) const {
    if (!frame_.interrupted || !row.is_outermost()) return false;
    const auto is_in_stub = [&](uint64_t at) {
      return is_in_entry_stub<Arch>(site_.instructions, site_.program_entry, at);
    };
    const uint64_t start = start_of_jump_stub<Arch>(site_.instructions, frame_.pc);
    return start != 0 && !is_in_stub(start) && is_in_stub(start - 1);
  }

  [[gnu::noinline]] Step by_doubtful_row(Row& row, Method method) {
    if (is_landing(row)) return Step::end(Ending::bad_return_address);
    // Before version 3, SFrame cannot say that a frame is the outermost, and assemblers wrote an ordinary row.
    if (method == Method::sframe && is_where_thread_begins()) return outermost();
    if (is_entry_row<Arch>(row) && Arch::is_in_fiber_exit(site_.instructions, frame_.pc)) return outermost();
    if constexpr (has_link_register<Arch>) {
      if (is_entry_row<Arch>(row) &&
          is_in_entry_stub<Arch>(site_.instructions, site_.program_entry, frame_.instruction())) {
        return outermost();  // a landing pad for branches may come before the row that says so
      }
      if (is_in_jump_to_main(row)) {
        set_entry_row<Arch>(row);
        return by_row(row, Method::code);
      }
      // A new thread starts with its parent's link register, and a table may cover the instructions that the two share.
      if (is_entry_row<Arch>(row) && may_be_new_thread()) return without_tables(TableError::not_covered, row);
      if (is_suspect(row) && is_overruled(row)) return by_row(row, Method::code);
      if (saves_link_above_frame<Arch>(row)) return Step::end(Ending::bad_table);
    }
    const Step by_table = by_row(row, method);
    if (by_table.status == Step::Status::needs_registers || by_table.is_complete()) return by_table;
    if (!by_table.found() && lacks_red_zone(row)) return by_copy_of_saved_sp(row, by_table);
    if (!by_table.found()) return after_wrong_row(by_table, row);
    return frame_.interrupted || is_entry_row<Arch>(row) ? double_check(by_table, row) : by_table;
  }

  // With a link register a wrong row gives a plausible caller, so it has to be known by its form. A call overwrites the
  // register, so no table can be right that has its default row at the next call too.
  bool is_suspect(Row& row) {
    if (saves_link_above_frame<Arch>(row)) return row.cfa.is_offset_from(Arch::sp);
    // Clang 14 describes no epilogue, and GCC 12 leaves an SVE frame's expression in force to the end of one.
    if (!leaves_link_in_place<Arch>(row))
      return frame_.interrupted && is_in_epilogue<Arch>(site_.instructions, frame_.pc);
    if (!frame_.interrupted || is_in_undescribed_prologue(row)) return true;
    const uint64_t call = next_call<Arch>(site_.instructions, frame_.pc);
    if (call == 0) return false;
    const bool is_impossible = code_.find_row(call, row).error == TableError::none &&
                               (leaves_link_in_place<Arch>(row) || saves_link_above_frame<Arch>(row));
    code_.find_row(frame_.instruction(), row);
    return is_impossible;
  }

  // Clang 14 describes a prologue only at its end.
  bool is_in_undescribed_prologue(const Row& row) const {
    return frame_.interrupted && leaves_link_in_place<Arch>(row) &&
           has_just_lowered_sp<Arch>(site_.instructions, frame_.pc);
  }

  // If so, `row` becomes the code's.
  bool is_overruled(Row& row) {
    const CfaRule claimed = row.cfa;
    const bool is_in_prologue = is_in_undescribed_prologue(row);
    const Confidence confidence = follow(thorough_search, row);
    const bool has_no_frame_left =
        confidence == Confidence::guessed && leaves_link_in_place<Arch>(row) && !is_in_prologue;
    const bool is_followed =
        confidence >= Confidence::likely || has_no_frame_left || (is_in_prologue && by_prologue(row));
    const bool is_on_stack = row.cfa.is_offset_from(Arch::sp) || row.cfa.is_offset_from(Arch::fp);
    const bool differs = !claimed.is_offset_from(row.cfa.base) || claimed.offset != row.cfa.offset;
    if (is_followed && is_on_stack && differs) return true;
    code_.find_row(frame_.instruction(), row);
    return false;
  }

  // A jump to nowhere, such as a call through a null pointer, has not touched the stack yet.
  [[gnu::noinline]] Step outside_code(Row& row) {
    set_entry_row<Arch>(row);
    Step step = frame_.interrupted ? by_row(row, Method::code) : Step{};
    if (step.status == Step::Status::ended) step = by_frame_pointer(row, Ending::no_unwind_info);
    step.rule = {};
    return step;
  }

  // No table can cover the instructions that a new thread shares with its parent, and no rule for them may be cached.
  [[gnu::noinline]] Step without_tables(TableError error, Row& row) {
    const bool is_shared = may_be_new_thread();
    if (is_shared && registers_ != nullptr && registers_->has(Arch::system_call_result) &&
        registers_->values[Arch::system_call_result] == 0) {
      return Step::end(Ending::complete);
    }
    Step step = by_code(error, row);
    if (is_shared) step.rule = {};
    return step;
  }

  bool may_be_new_thread() const { return frame_.interrupted && Arch::follows_clone(site_.instructions, frame_.pc); }

  [[gnu::always_inline]] Step by_code(TableError error, Row& row) {
    if (is_where_thread_begins()) return outermost();
    const Ending ending = error == TableError::not_covered ? Ending::no_unwind_info : Ending::bad_table;
    Confidence confidence = follow(thorough_search, row);
    if constexpr (DerivesRows<Code>) {
      // What looks like a function's entry may be the label of a computed goto, so a guess stays in reserve.
      if (Row derived; confidence < Confidence::likely && code_.derive_row(frame_.instruction(), derived) &&
                       !overlooks_frame(derived)) {
        if (has_link_register<Arch> && is_entry_row<Arch>(derived))
          set_entry_row<Arch>(derived);  // what was saved is popped
        const Step step = by_row(derived, Method::code);
        if (step.status != Step::Status::ended || step.ending == Ending::stack_unreadable || step.is_complete()) {
          row = derived;
          return step;
        }
      }
    }
    if constexpr (has_link_register<Arch>) {
      if (confidence <= Confidence::weak) confidence = by_prologue(row) ? Confidence::guessed : Confidence::none;
    }
    if (confidence == Confidence::none) return by_frame_pointer(row, ending);
    Step step = by_row(row, Method::code);
    if (step.status != Step::Status::ended) return step;
    if (confidence == Confidence::certain) return Step::end(step.ending);
    const bool stack_was_cut = step.ending == Ending::stack_unreadable && confidence == Confidence::likely;
    step = by_frame_pointer(row, stack_was_cut ? Ending::stack_unreadable : ending);
    if (!step.found()) step.rule = {};  // on another stack the code's rule may serve
    return step;
  }

  bool overlooks_frame(const Row& row) const {
    if constexpr (has_link_register<Arch>) {
      return is_entry_row<Arch>(row) && (!frame_.interrupted || is_inside_frame<Arch>(site_.instructions, frame_.pc));
    }
    return false;
  }

  // Handwritten code often has a table that leaves out some or all of what it does to the stack, and the slot that the
  // table then names may well hold a stale return address. So at a return, or where the row is the mere default, ask
  // the code too; it wins only if it is certain.
  [[gnu::always_inline]] Step double_check(const Step& by_table, Row& row) {
    const FollowLimits limits =
        is_entry_row<Arch>(row) ? FollowLimits{thorough_search.instructions, 3, true} : FollowLimits{1, 1, true};
    if (follow(limits, row) != Confidence::certain) return by_table;
    if (row.cfa.base == Arch::sp || row.cfa.base == Arch::fp) {
      const Step derived = by_row(row, Method::code);
      if (derived.found() && derived.caller.sp != by_table.caller.sp) return derived;
      // The table's rule must not be cached just because this stack has no caller where the code looks.
      if (derived.status == Step::Status::ended && frame_.interrupted) return Step::end(derived.ending);
    }
    code_.find_row(frame_.instruction(), row);
    return by_table;
  }

  // Whether the row finds the CFA through a word below sp, where perf's copy of the stack does not reach. If so, its
  // CFA is left in the loaded form.
  [[gnu::noinline]] bool lacks_red_zone(Row& row) {
    CfaRule cfa = row.cfa;
    if (cfa.kind == CfaRule::Kind::expression &&
        is_load_plus_constant(expression_at(row.expressions, row.cfa.operand), Arch::sp, cfa.operand, cfa.offset)) {
      cfa.kind = CfaRule::Kind::loaded;
      cfa.base = Arch::sp;
    }
    uint64_t word = 0;
    const bool is_below_sp = cfa.kind == CfaRule::Kind::loaded && cfa.base == Arch::sp && cfa.operand < 0;
    if (!frame_.interrupted || !is_below_sp || memory_.read(frame_.sp + cfa.operand, word)) return false;
    row.cfa = cfa;
    return true;
  }

  // Code that keeps its saved sp there while sp moves also has it in the frame, to return by. Taking the first word
  // that would do is a guess, like any other frame pointer.
  [[gnu::noinline]] Step by_copy_of_saved_sp(Row& row, const Step& failure) {
    constexpr int32_t longest_search = 4096;
    uint64_t word = 0;
    for (int32_t offset = 0; offset < longest_search && memory_.read(frame_.sp + offset, word); offset += 8) {
      if (word - (frame_.sp + offset) >= longest_search) continue;
      row.cfa.operand = offset;
      Step step = by_row(row, Method::code);
      step.rule = {};
      step.caller.method = Method::frame_pointer;
      if (step.found()) return step;
    }
    return Step::end(failure.ending);
  }

  // Either the row is wrong or the stack is. Only the code's certain word is cached over a table's.
  [[gnu::always_inline]] Step after_wrong_row(const Step& by_table, Row& row) {
    // Stacks are cut far more often than rows are wrong, and past a call may lie another function.
    const bool seems_cut = by_table.ending == Ending::stack_unreadable;
    if (seems_cut && !frame_.interrupted) return Step::end(by_table.ending);
    const Confidence confidence = follow(thorough_search, row);
    Step step =
        confidence >= (seems_cut ? Confidence::likely : Confidence::guessed) ? by_row(row, Method::code) : Step{};
    if (step.status == Step::Status::ended) {
      const bool row_stands = seems_cut || confidence >= Confidence::likely;
      step = row_stands ? Step::end(by_table.ending) : by_frame_pointer(row, by_table.ending);
    }
    if (confidence != Confidence::certain) step.rule = {};
    return step;
  }

  Confidence follow(FollowLimits limits, Row& row) {
    if constexpr (LendsSpace<Code>) {
      return follow_code<Arch>(site_.instructions, frame_, limits, row, code_.follower_space());
    } else {
      return follow_code<Arch>(site_.instructions, frame_, limits, row);
    }
  }

  bool by_prologue(Row& row) {
    if (!site_.instructions.contains(frame_.instruction())) return false;
    const uint64_t link =
        registers_ != nullptr ? Arch::strip_return_address(registers_->get_or_zero(Arch::return_column)) : 0;
    if constexpr (LendsSpace<Code>) {
      return row_from_prologue<Arch>(site_.instructions, frame_, link, row, code_.follower_space());
    } else {
      FollowerSpace<Arch> space;
      return row_from_prologue<Arch>(site_.instructions, frame_, link, row, space);
    }
  }

  Step by_frame_pointer(Row& row, Ending otherwise) {
    if (!allows(Method::frame_pointer)) return Step::end(otherwise, only_a_guess_is_left);
    set_frame_record_row<Arch>(row);
    Step step = by_row(row, Method::frame_pointer);
    if (!step.found()) return otherwise == Ending::no_unwind_info ? step : Step::end(otherwise);
    if constexpr (!Arch::has_frame_record_at_top) {
      place_by_own_record(step.caller, row);
      step.rule = PackedRule::of(PackedRule::Shape::general);  // the caller's sp depends on who the caller is
      set_frame_record_row<Arch>(row);
    }
    return step;
  }

  // The end of a callee's record is only a lower bound on its caller's sp. If the caller's table counts from sp, where
  // that puts the caller's own record tells the rest.
  void place_by_own_record(Position& caller, Row& row) {
    if (code_.find_row(caller.instruction(), row).error != TableError::none) return;
    const Rule fp = row.rule(Arch::fp);
    const uint64_t sp = caller.fp - fp.operand - row.cfa.offset;
    if (row.cfa.is_offset_from(Arch::sp) && fp.kind == Rule::Kind::at_cfa && sp - caller.sp < largest_frame)
      caller.sp = sp;
  }

  [[gnu::noinline]] Step by_row(const Row& row, Method method) {
    Step step = Step::end(Ending::complete, pack<Arch>(row, method));
    if (row.is_outermost()) return step;
    const View view(frame_, registers_, memory_, site_.load_bias);
    judge(step.rule.has_distances() ? view.apply(step.rule, step.caller) : view.apply(row, method, step.caller), step);
    return step;
  }

  void judge(EvaluationError error, Step& step) {
    const bool is_guess = step.rule.method() == Method::frame_pointer;
    if (is_guess && !can_hold_frame_record()) {
      step.ending = Ending::no_unwind_info;
    } else if (error == EvaluationError::unknown_register && registers_ == nullptr) {
      step.status = Step::Status::needs_registers;
    } else if (error != EvaluationError::none) {
      step.ending = error == EvaluationError::unreadable_memory ? Ending::stack_unreadable : Ending::bad_table;
    } else if (!makes_progress(step)) {
      step.ending = Ending::stack_loop;
    } else if (!step.caller.interrupted && !is_return_address(step.caller.pc)) {
      step.ending = is_guess ? Ending::no_unwind_info : Ending::bad_return_address;
    } else {
      step.status = Step::Status::found;
    }
  }

  bool can_hold_frame_record() const { return frame_.fp % 8 == 0 && frame_.fp - frame_.sp < largest_frame; }

  // A caller lies above its callee, or on another stack. Each move to a lower stack must reach a new low, so no walk
  // goes round in circles.
  // Only a frame that has made no call can share its caller's sp, or one that keeps its return address in a register.
  bool makes_progress(const Step& step) const {
    const Position& caller = step.caller;
    const bool may_lack_frame =
        frame_.interrupted || (has_link_register<Arch> && !step.rule.has_distances() && caller.pc != frame_.pc);
    return caller.sp > frame_.sp || (caller.sp == frame_.sp && may_lack_frame && !caller.interrupted) ||
           caller.sp < lowest_sp_;
  }

  bool is_return_address(uint64_t address) { return unspool::is_return_address<Arch>(code_, address); }

  static Step outermost() { return Step::end(Ending::complete, PackedRule::of(PackedRule::Shape::outermost)); }

  const Position& frame_;
  const Registers<Arch>* registers_;
  Memory& memory_;
  Code& code_;
  uint64_t lowest_sp_;
  CodeSite site_;
};

}  // namespace unspool
