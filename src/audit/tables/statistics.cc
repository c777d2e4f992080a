#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <tuple>

#include "audit/tables/dwarf_entries.h"
#include "audit/tables/frame_rule.h"
#include "audit/tables/histogram.h"
#include "audit/tables/inputs.h"
#include "audit/tables/tables.h"
#include "support/numbers.h"
#include "support/text.h"
#include "unwind/arch/architectures.h"
#include "unwind/tables/cfa_program.h"

namespace unspool::audit {
namespace {

using Kind = Rule::Kind;

enum class Shape : uint8_t {
  on_sp,
  on_sp_saving_fp,
  on_fp,
  by_pc,
  on_other,
  loaded,
  expression,
  odd,
  signal,
  outermost
};

constexpr auto shape_names =
    std::to_array<const char*>({"cfa=sp+n", "cfa=sp+n, fp saved", "cfa=fp+n", "cfa=sp+n, n by the pc (PLT)",
                                "cfa=another register+n", "cfa=[register+n]", "cfa=another expression, or none",
                                "ra, fp or sp elsewhere", "signal frame", "outermost frame"});

Shape shape_of(const Machine& machine, const FrameRule& rule) {
  if (rule.is_outermost()) return Shape::outermost;
  if (rule.signal_frame) return Shape::signal;
  if (rule.depends_on_pc) return Shape::by_pc;
  if (rule.cfa.kind == Kind::at_register) return Shape::loaded;
  if (rule.cfa.kind != Kind::is_register) return Shape::expression;
  if (rule.cfa.base != machine.sp && rule.cfa.base != machine.fp) return Shape::on_other;
  const auto is_usual = [](const Rule& saved) { return saved.kind == Kind::same_value || saved.kind == Kind::at_cfa; };
  if (!is_usual(rule.return_address) || !is_usual(rule.fp) || !rule.sp_is_cfa) return Shape::odd;
  if (rule.cfa.base == machine.fp) return Shape::on_fp;
  return rule.fp.kind == Kind::at_cfa ? Shape::on_sp_saving_fp : Shape::on_sp;
}

// How many bytes from sp up hold the return address and the saved fp, for a rule whose CFA is on sp. What is
// still in a register needs none.
uint64_t window_of(const FrameRule& rule) {
  int64_t window = 0;
  for (const Rule& saved : {rule.return_address, rule.fp}) {
    if (saved.kind == Kind::at_cfa) window = std::max(window, int64_t{rule.cfa.operand} + saved.operand + 8);
  }
  return window;
}

// The end of the instruction in `span` that points fp to the saved pair.
template <class Arch>
std::optional<uint64_t> find_set_up(const Region& code, const RuleSpan& span) {
  const int64_t distance = int64_t{span.rule.cfa.operand} + span.rule.fp.operand + 16 - Arch::frame_record_cfa_offset;
  Instruction instruction;
  for (uint64_t address = span.start; address < span.end && Arch::decode(code, address, instruction);) {
    address += instruction.length;
    const Operation& first = instruction.operations[0];
    if (instruction.operation_count == 1 && first.kind == Operation::Kind::set && first.reg == Arch::fp &&
        first.base == Arch::sp && first.offset == distance) {
      return std::min(address, span.end);
    }
  }
  return std::nullopt;
}

// AArch64's GCC keeps the CFA on sp even where fp points to the frame record, so a row does not tell whether it does.
// This is given the rules of one function in order.
class FrameRecordFinder {
 public:
  FrameRecordFinder(uint16_t machine, const Region& code) : machine_(machine), code_(code) {}

  // Where in `span`, whose CFA is on sp, fp starts to point to the frame record; the span's end if nowhere.
  uint64_t set_up_from(const RuleSpan& span) {
    const Rule& fp = span.rule.fp;
    const Rule& link = span.rule.return_address;
    if (fp.kind != Rule::Kind::at_cfa || link.kind != fp.kind || link.operand != int64_t{fp.operand} + 8)
      return span.end;
    if (has_passed_prologue_) return span.start;
    std::optional<uint64_t> start;
    visit_architecture(machine_, [&]<class Arch>(Arch) {
      if constexpr (!Arch::has_frame_record_at_top) start = find_set_up<Arch>(code_, span);
    });
    has_passed_prologue_ = start.has_value();
    return start.value_or(span.end);
  }

 private:
  uint16_t machine_;
  Region code_;
  bool has_passed_prologue_ = false;
};

// Calls visit(location) after each instruction but a no-op, with the location that it leaves. The decoder has no single
// step, which would slow lookups; but an instruction is the shortest run of bytes that it takes as whole.
template <class Visit>
void visit_instructions(const DwarfEntry& entry, Region program, Visit visit) {
  Fde here = entry.fde;
  Row ignored;
  RowEditor<Row> editor = {ignored, ignored};
  for (uint64_t length = 1; length <= program.size; ++length) {
    CfaProgram instruction(*entry.section, here, program.from(program.address, length));
    if (instruction.run(editor, UINT64_MAX) == CfaEvent::bad_opcode) return;
    if (!instruction.ok()) continue;
    here.start = instruction.location();
    if (static_cast<CfaOpcode>(*program.data) != CfaOpcode::nop) visit(here.start);
    program = program.from(program.address + length);
    length = 0;
  }
}

// Adds, for each byte of the entry's code, how many CFI instructions a lookup of it reads: the CIE's, and the FDE's up
// to the advance that passes it. Padding is not counted.
void add_lookup_costs(const DwarfEntry& entry, Histogram& costs) {
  uint64_t count = 0;
  visit_instructions(entry, entry.fde.cie.program, [&](uint64_t /*location*/) { ++count; });
  uint64_t reached = entry.start;
  const auto reach = [&](uint64_t location) {
    const uint64_t end = std::min(location, entry.end);
    costs.add(count, end - reached);
    reached = end;
  };
  visit_instructions(entry, entry.fde.program, [&](uint64_t location) {
    ++count;
    reach(location);
  });
  reach(entry.end);
}

class Statistics {
 public:
  void add(const binary::Binary& binary, const DwarfEntry& entry) {
    ++entries_;
    const Machine machine = Machine::of(binary.machine());
    FrameRecordFinder record(binary.machine(), binary.image().code_at(entry.fde.start));
    std::vector<RuleSpan> spans;
    const TableError error = entry.visit_rows([&](flow::AddressRange code, const Row& row) {
      spans.clear();
      append_rules(machine, code, row, spans);
      if (spans.empty()) return;
      shapes_.at(static_cast<size_t>(shape_of(machine, spans[0].rule))).add({1, code.end - code.start});
      for (const RuleSpan& span : spans) {
        rules_.insert(key_of(span.rule));
        const uint64_t bytes = span.rule.has_cfa_on(machine.sp) ? record.set_up_from(span) - span.start : 0;
        if (bytes != 0) windows_.add(window_of(span.rule), bytes);
      }
    });
    if (error == TableError::none) {
      add_lookup_costs(entry, costs_);
    } else {
      ++damaged_entries_;
    }
  }

  void add(const Statistics& other) {
    entries_ += other.entries_;
    damaged_entries_ += other.damaged_entries_;
    for (size_t i = 0; i < shapes_.size(); ++i) shapes_.at(i).add(other.shapes_.at(i));
    rules_.insert(other.rules_.begin(), other.rules_.end());
    costs_.add(other.costs_);
    windows_.add(other.windows_);
  }

  void print(const std::string& title, std::FILE* out) const {
    Amount all;
    for (const Amount& shape : shapes_) all.add(shape);
    fmt::print(out, "{}: {} entries{}, {} rows, {} distinct rules, {} bytes of code\n", title, entries_,
               damaged_entries_ != 0 ? fmt::format(" ({} damaged)", damaged_entries_) : "", all.rows, rules_.size(),
               all.bytes);
    if (all.rows == 0) return;
    fmt::print(out, "  {:<32}{:>10}{:>12}{:>9}\n", "shape", "rows", "bytes", "of code");
    for (size_t i = 0; i < shapes_.size(); ++i) {
      const auto [rows, bytes] = shapes_.at(i);
      if (rows == 0) continue;
      fmt::print(out, "  {:<32}{:>10}{:>12}{:>8.2f}%\n", shape_names.at(i), rows, bytes, 100 * share(bytes, all.bytes));
    }
    fmt::print(out, "  CFI instructions per lookup: mean {:.1f}, p99 {}, max {}\n", costs_.mean(), costs_.covering(990),
               costs_.largest());
    fmt::print(out, "  frame pointer not set up: {:.2f}% of code\n", 100 * share(windows_.total(), all.bytes));
    fmt::print(out, "  repair window there, in bytes: {} for 99%, {} for 99.9%, {} for all\n", windows_.covering(990),
               windows_.covering(999), windows_.largest());
    fmt::print(out, "  share that a window covers:");
    for (const uint64_t window : {64, 256, 1024, 4096}) {
      fmt::print(out, "  {}: {:.2f}%", window, 100 * share(windows_.weight_up_to(window), windows_.total()));
    }
    fmt::print(out, "\n");
  }

 private:
  struct Amount {
    uint64_t rows = 0;
    uint64_t bytes = 0;

    void add(const Amount& other) {
      rows += other.rows;
      bytes += other.bytes;
    }
  };

  using RuleKey = std::tuple<Kind, uint8_t, int32_t>;
  using FrameKey = std::tuple<RuleKey, RuleKey, RuleKey, bool, bool>;

  static FrameKey key_of(const FrameRule& rule) {
    const auto key = [](const Rule& part) { return RuleKey(part.kind, part.base, part.operand); };
    return {key(rule.cfa), key(rule.return_address), key(rule.fp), rule.return_address_signed, rule.signal_frame};
  }

  uint64_t entries_ = 0;
  uint64_t damaged_entries_ = 0;
  std::array<Amount, shape_names.size()> shapes_;
  std::set<FrameKey> rules_;
  Histogram costs_;
  Histogram windows_;
};

}  // namespace

bool print_statistics(const std::vector<std::string>& paths, std::FILE* out) {
  Statistics total;
  uint64_t files = 0;
  const bool complete = visit_binaries(paths, [&](const std::string& path, binary::Binary& binary) {
    Statistics statistics;
    for (const DwarfEntry& entry : read_dwarf_entries(binary, path)) statistics.add(binary, entry);
    statistics.print(printable(path), out);
    total.add(statistics);
    ++files;
  });
  if (files > 1) total.print(fmt::format("all {} files", files), out);
  return complete;
}

}  // namespace unspool::audit
