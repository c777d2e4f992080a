#include "audit/tables/statistics.h"

#include <fmt/core.h>

#include <array>
#include <set>
#include <tuple>

#include "audit/tables/dwarf_entries.h"
#include "audit/tables/frame_record.h"
#include "audit/tables/frame_rule.h"
#include "audit/tables/histogram.h"
#include "audit/tables/inputs.h"
#include "audit/tables/lookup_cost.h"
#include "support/text.h"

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
      fmt::print(out, "  {:<32}{:>10}{:>12}{:>8.2f}%\n", shape_names.at(i), rows, bytes, percent(bytes, all.bytes));
    }
    fmt::print(out, "  CFI instructions per lookup: mean {:.1f}, p99 {}, max {}\n", costs_.mean(), costs_.covering(990),
               costs_.largest());
    fmt::print(out, "  frame pointer not set up: {:.2f}% of code\n", percent(windows_.total(), all.bytes));
    fmt::print(out, "  repair window there, in bytes: {} for 99%, {} for 99.9%, {} for all\n", windows_.covering(990),
               windows_.covering(999), windows_.largest());
    fmt::print(out, "  share that a window covers:");
    for (const uint64_t window : {64, 256, 1024, 4096}) {
      fmt::print(out, "  {}: {:.2f}%", window, percent(windows_.weight_up_to(window), windows_.total()));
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
