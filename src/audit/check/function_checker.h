#pragma once

// Walks one function, with the cold parts that it jumps to, and compares each instruction's row with the state there.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "audit/check/evidence_table.h"
#include "audit/check/row_text.h"
#include "binary/flow/code_shapes.h"
#include "binary/flow/explorer.h"
#include "binary/flow/function_table.h"
#include "binary/flow/state_rows.h"
#include "unwind/row_forms.h"

namespace unspool::check {

using flow::Edge;

// The first byte of `function` that is code and that no walk has reached, from `address` on; its end if there is none.
template <class Arch>
uint64_t next_unreached(const Region& code, const flow::AddressRange& function, const std::vector<Reach>& reach,
                        uint64_t address) {
  while (address < function.end) {
    if (reach[address - function.start] != Reach::none) {
      ++address;
    } else if (const uint64_t next = flow::skip_filler<Arch>(code, address, function.end); next != address) {
      address = next;
    } else {
      break;
    }
  }
  return address;
}

template <class Arch>
class FunctionChecker {
 public:
  using Path = flow::Path<Arch>;
  using Function = flow::FunctionTable::Function;
  using Kind = flow::RowVerdict::Kind;

  FunctionChecker(const ElfImage& image, const flow::FunctionTable& table, EvidenceTable& all_evidence,
                  flow::WorkBudget& budget)
      : image_(image),
        table_(table),
        all_evidence_(all_evidence),
        budget_(budget),
        starts_like_function_(table.functions().size()),
        explorer_(image, *this, &budget) {}

  // An entry whose first row is not a function's is a part of one, and is walked when its parent jumps to it. Once the
  // budget is spent, the evidence means nothing.
  void check(const Function& function) {
    parts_.clear();
    part_of_.clear();
    open_jumps_.clear();
    part_ = &open_part(function);
    // A cold part may begin with a no-op under the default row, so that no landing pad is at offset 0.
    const Path entry = {.address = flow::skip_padding<Arch>(image_.code_at(function.start), function.start),
                        .edge = Edge::table_case};
    budget_.spend(entry.address - function.start);
    if (part_->rows.error == TableError::none && function.contains(entry.address)) explorer_.explore(entry);
    // NOLINTNEXTLINE(modernize-loop-convert): it grows
    for (size_t i = 0; i < parts_.size(); ++i) guess_at_unreached(parts_[i]);
    for (Part& part : parts_) submit(part);
    all_evidence_.add_calls(calls_);
    calls_.clear();
  }

  bool arrive(Path& path) {
    const bool crosses = !part_->function->contains(path.address);
    if (crosses && (runs_off_end(path) || !switch_part(path))) return false;
    Reach& reach = part_->evidence.reach[path.address - part_->function->start];
    const bool is_new = reach < Reach::disputed;
    if (reach == Reach::disputed && !path.trusted) return false;  // a guess does not overrule a path
    const bool same_row = path.edge == Edge::next && !crosses && span_->contains(path.address);
    if (!same_row) span_ = &part_->span_at(path.address);
    const bool verdict_stands = same_row && is_new && (path.touched & registers_used_by(span_->row)) == 0;
    if (!verdict_stands && !check_row(path)) return false;
    reach = std::max(reach, path.verdict.agrees() ? Reach::agreed : Reach::disputed);
    part_->entered = true;
    return is_new;
  }

  void walked(const Path& path, const Instruction& instruction) {
    const uint64_t end = std::min(path.address + instruction.length, part_->function->end);
    for (uint64_t address = path.address + 1; address < end; ++address) {
      Reach& reach = part_->evidence.reach[address - part_->function->start];
      reach = std::max(reach, Reach::inside);
    }
    if (instruction.flow == Flow::call) calls_.push_back(instruction.target);
    if (has_link_register<Arch> && instruction.is_call()) check_row_at_call(path, instruction);
    last_sp_ = path.state.sp();
    const bool unbalanced = path.state.sp().is_near(FrameState<Arch>::cfa()) && !path.state.has_initial_sp();
    if (instruction.flow == Flow::ret && unbalanced)
      mark_undecided(path, "it returns with a stack that is not as it came");
  }

  void undecodable(const Path& path) { mark_undecided(path, "it has an unknown instruction, or data inside its code"); }

  void unresolved_jump(const Path& path) {
    constexpr size_t max_open_jumps = 16;
    if (open_jumps_.size() < max_open_jumps) open_jumps_.push_back(path);
  }

  // Compilers point the cases that cannot happen just past the function, or into its cold part.
  bool can_be_case(uint64_t address) const {
    if (address == part_->function->end || part_->function->contains(address) || parts_[0].function->contains(address))
      return true;
    const Function* other = table_.find(address);
    return other != nullptr && (address == other->start || !starts_like_function(*other));
  }

  std::optional<flow::LandingPad> landing_pad(uint64_t call) const {
    const std::vector<flow::CallSite>& sites = part_->rows.call_sites;
    const auto after = std::ranges::upper_bound(sites, call, {}, &flow::CallSite::start);
    if (after == sites.begin() || !after[-1].contains(call)) return std::nullopt;
    return flow::LandingPad{after[-1].landing_pad, span_->row.arguments_size};
  }

 private:
  struct Part {
    const Function* function = nullptr;
    flow::FunctionRows rows;
    Evidence evidence;
    std::vector<WrongRow> wrong_at_calls;
    std::map<uint64_t, uint64_t> suspected_from;  // for the address of each suspect row, the one that led there
    bool entered = false;

    const flow::RowSpan& span_at(uint64_t address) const {
      return std::ranges::upper_bound(rows.rows, address, {}, &flow::RowSpan::start)[-1];
    }
  };

  static constexpr size_t max_notes = 16;

  Part& open_part(const Function& function) {
    Part& part = parts_.emplace_back();
    part.function = &function;
    table_.read_rows(function, part.rows);
    part.evidence.reach.resize(function.end - function.start);
    part_of_[&function] = &part;
    budget_.spend(part.rows.bytes_read + part.evidence.reach.size());
    if (part.rows.error != TableError::none)
      part.evidence.doubts.push_back({function.start, describe(part.rows.error)});
    return part;
  }

  // As after a call that never returns, or by a branch that is never taken. What lies there is another function.
  bool runs_off_end(const Path& path) const {
    const Function* from = table_.find(path.previous());
    return from != nullptr && !from->contains(path.address) &&
           (path.edge == Edge::next || path.edge == Edge::after_call || path.address == from->end);
  }

  bool is_own_part(const Function& function) const { return function.written_after == parts_[0].function->start; }

  // The cases that cannot happen, and the default if there is none, lead to an empty cold part: to whatever comes next.
  bool leaves_switch(const Path& path) const {
    const uint64_t from = path.previous();
    return path.edge == Edge::table_case || flow::guards_jump_table<Arch>(image_.code_at(from), from);
  }

  // A jump to another function's entry is a tail call, and the end of the path. But none leaves a frame behind.
  bool switch_part(const Path& path) {
    const uint64_t address = path.address;
    const Function* function = parts_[0].function->contains(address) ? parts_[0].function : table_.find(address);
    if (function == nullptr) return false;
    const auto part = part_of_.find(function);
    if (part == part_of_.end()) {
      const bool may_be_tail_call =
          address == function->start && (path.state.has_initial_sp() || !is_own_part(*function) || leaves_switch(path));
      if (flow::is_plt_stub<Arch>(image_.code_at(address), address) ||
          (may_be_tail_call && starts_like_function(*function)))
        return false;
    }
    Part& found = part != part_of_.end() ? *part->second : open_part(*function);
    if (found.rows.error != TableError::none) return false;
    part_ = &found;
    return true;
  }

  static bool is_true_of(const Row& row, const FrameState<Arch>& state, uint64_t address) {
    return flow::RowChecker<Arch>(state, address).check(row).agrees();
  }

  bool starts_like_function(const Function& function) const {
    std::optional<bool>& known = starts_like_function_[index_of(function)];
    if (!known) {
      Row row;
      known = table_.read_first_row(function, row) && is_true_of(row, FrameState<Arch>(), function.start);
    }
    return *known;
  }

  size_t index_of(const Function& function) const { return &function - table_.functions().data(); }

  static uint32_t registers_used_by(const Row& row) {
    const bool is_plain = has_cfa_on_stack<Arch>(row) && row.rule(row.return_column).kind == Rule::Kind::at_cfa;
    return is_plain ? Arch::callee_saved | 1U << Arch::sp : ~0U;
  }

  static bool is_at_entry(const Path& path) { return path.previous() == 0; }

  // Whatever its first row says, code is a function if it leaves at once, or if its second row is a function's.
  bool acts_like_function(Path path) const {
    Instruction instruction;
    if (!Arch::decode(image_.code_at(path.address), path.address, instruction)) return false;
    if (instruction.flow == Flow::jump_through_slot) return true;
    const uint64_t next = path.address + instruction.length;
    if (instruction.flow != Flow::next || !part_->function->contains(next)) return false;
    path.state.execute(instruction);
    const Row& row = part_->span_at(next).row;
    return !row.is_outermost() && is_true_of(row, path.state, next);
  }

  // A fault is noted where it begins, and where sp moves again while it lasts. False if the path is to end here.
  bool check_row(Path& path) {
    const flow::RowVerdict before =
        std::exchange(path.verdict, flow::RowChecker<Arch>(path.state, path.address).check(span_->row));
    if (path.verdict.agrees()) return true;
    if (before.kind == Kind::other_context) path.verdict = before;  // the switch goes on
    const bool is_within_part = part_->function->contains(path.previous());
    const bool continues = !before.agrees() && before.column == path.verdict.column && is_within_part;
    const bool is_certain_edge =
        continues || (path.edge <= Edge::jump && is_within_part) || (is_at_entry(path) && acts_like_function(path));
    const bool moves_again =
        path.verdict.column == flow::RowVerdict::cfa_column && path.state.sp() != last_sp_ && path.edge == Edge::next;
    if (!continues || moves_again || before.kind != path.verdict.kind) note(path, is_certain_edge);
    return is_certain_edge || path.verdict.kind != Kind::differs;
  }

  // A call's row is the one that its callee's stacks go through, even if it never returns. By then the link register
  // no longer holds this function's return address.
  void check_row_at_call(const Path& path, const Instruction& call) {
    const Row& row = span_->row;
    const bool uses_alternate_link = (call.clobbered >> Arch::sp & 1) != 0;
    if (!path.verdict.agrees() || uses_alternate_link || row.return_column != Arch::return_column ||
        row.rule(row.return_column).kind != Rule::Kind::same_value) {
      return;
    }
    Path in_callee = path;
    in_callee.state.return_from_call();
    in_callee.verdict = {Kind::differs, row.return_column};
    if (path.trusted && part_->wrong_at_calls.size() < max_notes) {
      part_->wrong_at_calls.push_back(describe_wrong_row(in_callee));
    }
  }

  void note(const Path& path, bool is_certain_edge) {
    if (path.verdict.kind == Kind::other_context)
      return mark_undecided(path, "its rows describe another context than its caller's");
    if (path.verdict.kind == Kind::unknown)
      return mark_undecided(path, "a row depends on a value that cannot be followed");
    if (!path.trusted) return mark_undecided(path, "no path reaches some of its code, which may be data");
    if (is_at_entry(path) && !is_certain_edge) {
      part_->evidence.as_function = describe_wrong_row(path);
      return;
    }
    // A branch to an empty cold part lands on the start of whichever comes next.
    const bool is_other_function = part_ != &parts_[0] && !is_own_part(*part_->function);
    if (is_other_function && !is_certain_edge && path.address == part_->function->start) return;
    Evidence& evidence = part_->evidence;
    if (is_certain_edge) {
      const bool is_new = std::ranges::count(evidence.wrong, path.address, &WrongRow::address) == 0;
      if (is_new && evidence.wrong.size() < max_notes) evidence.wrong.push_back(describe_wrong_row(path));
    } else if (evidence.reach[path.address - part_->function->start] != Reach::agreed &&
               part_->suspected_from.emplace(path.address, path.previous()).second) {
      evidence.suspect.push_back(describe_wrong_row(path));
    }
  }

  WrongRow describe_wrong_row(const Path& path) const {
    const Row& row = span_->row;
    const uint8_t column = path.verdict.column;
    return {path.address, path.previous(),
            column == flow::RowVerdict::cfa_column
                ? "cfa"
                : (column == row.return_column ? "ra" : register_text(Arch::elf_machine, column)),
            row_text(Arch::elf_machine, row),
            row_text(Arch::elf_machine, flow::computed_row(path.state, row.cfa.base))};
  }

  void mark_undecided(const Path& path, const char* reason) {
    if (part_->evidence.doubts.size() < max_notes) part_->evidence.doubts.push_back({path.address, reason});
  }

  // Code that is left over is taken for the target of a jump that could not be resolved, if its row fits that jump's
  // state. Failing that it may be one more entry point, as in a PLT; but then it may as well be data.
  void guess_at_unreached(Part& part) {
    if (part.rows.error != TableError::none) return;
    const Function& function = *part.function;
    const Region code = image_.code_at(function.start);
    Instruction instruction;
    for (uint64_t address = function.start;
         (address = next_unreached<Arch>(code, function, part.evidence.reach, address)) < function.end;
         address += instruction.length) {
      if (!Arch::decode(code, address, instruction)) return;
      const Row& row = part.span_at(address).row;
      if (!part.entered && row.cfa.kind != CfaRule::Kind::expression) continue;
      const auto fits = [&](const Path& path) { return is_true_of(row, path.state, address); };
      const auto jump = std::ranges::find_if(open_jumps_, fits);
      Path guess = jump != open_jumps_.end() ? *jump : Path{.trusted = false};
      const auto suspect = part.suspected_from.find(address);
      if (suspect != part.suspected_from.end() && (jump == open_jumps_.end() || !function.contains(suspect->second))) {
        continue;
      }
      guess.address = address;
      guess.edge = Edge::table_case;
      if (fits(guess)) explorer_.explore(guess);
    }
  }

  void submit(Part& part) {
    const Function& function = *part.function;
    Evidence& evidence = part.evidence;
    const auto is_explained = [&](const WrongRow& row) {
      return evidence.reach[row.address - function.start] == Reach::agreed;
    };
    std::erase_if(evidence.suspect, is_explained);
    // Nothing else leads to a function's own part, even if it looks like a function and agrees when taken for one.
    if (is_own_part(function) && starts_like_function(function)) {
      std::ranges::move(std::exchange(evidence.suspect, {}), std::back_inserter(evidence.wrong));
    }
    if (std::erase_if(evidence.wrong, is_explained) > 0) {
      evidence.doubts.push_back({function.start, "paths with different frames meet in it"});
    }
    if (evidence.wrong.empty() && evidence.suspect.empty()) evidence.wrong = std::move(part.wrong_at_calls);
    const bool all_reached =
        next_unreached<Arch>(image_.code_at(function.start), function, evidence.reach, function.start) >= function.end;
    if (all_reached) evidence.reach = {};
    all_evidence_.add(index_of(function), std::move(evidence));
  }

  const ElfImage& image_;
  const flow::FunctionTable& table_;
  EvidenceTable& all_evidence_;
  flow::WorkBudget& budget_;
  mutable std::vector<std::optional<bool>> starts_like_function_;  // by function, once asked
  std::deque<Part> parts_;                                         // the function first
  std::map<const Function*, Part*> part_of_;
  std::vector<Path> open_jumps_;
  std::vector<uint64_t> calls_;

  // Of the instruction last arrived at.
  Part* part_ = nullptr;
  const flow::RowSpan* span_ = nullptr;
  SymbolicValue last_sp_;

  flow::Explorer<Arch, FunctionChecker> explorer_;
};

}  // namespace unspool::check
