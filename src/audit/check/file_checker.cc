#include "audit/check/file_checker.h"

#include <algorithm>
#include <optional>
#include <thread>

#include "audit/check/function_checker.h"
#include "audit/tables/dwarf_entries.h"
#include "audit/tables/inputs.h"
#include "binary/binary.h"
#include "binary/disassembly.h"
#include "binary/symbol_table.h"
#include "support/failure.h"
#include "support/parallel.h"
#include "support/status_line.h"
#include "support/text.h"
#include "unwind/arch/architectures.h"

namespace unspool::check {
namespace {

using flow::AddressRange;
using flow::FunctionTable;

template <class Arch>
class FileChecker {
 public:
  FileChecker(binary::Binary& binary, binary::FileFinder* finder, const FunctionProgress& progress,
              FileFindings& findings)
      : binary_(binary),
        image_(binary.image()),
        finder_(finder),
        progress_(progress),
        findings_(findings),
        budget_(binary.file().bytes().size) {}

  void check() {
    for (const FrameSection* section : {&binary_.eh_frame(), &binary_.debug_frame()})
      check_table(*flow::read_dwarf_functions(*section, binary_.has_exact_size(*section)));
    check_table(binary_.sframe_functions());
    if (binary_.has_unreadable_debug_frame()) findings_.damage.emplace_back(audit::unreadable_debug_frame);
    list_uncovered();
  }

 private:
  void check_table(const FunctionTable& table) {
    std::ranges::copy(table.damage(), std::back_inserter(findings_.damage));
    EvidenceTable all_evidence(table.functions().size());
    walk_functions(table, all_evidence);
    const FunctionTable::Function* furthest = nullptr;
    for (const FunctionTable::Function& function : table.functions()) {
      give_verdict(table, function, all_evidence);
      covered_.push_back(function);
      if (furthest != nullptr && function.start < furthest->end) {
        findings_.overlaps.push_back({identify(*furthest, table.name()), identify(function, table.name())});
      }
      if (furthest == nullptr || function.end > furthest->end) furthest = &function;
    }
  }

  void walk_functions(const FunctionTable& table, EvidenceTable& all_evidence) {
    constexpr size_t share = 64;
    const size_t count = table.functions().size();
    const std::thread::id reporter = std::this_thread::get_id();
    run_in_parallel((count + share - 1) / share, [&](Tasks& tasks) {
      FunctionChecker<Arch> checker(image_, table, all_evidence, budget_);
      while (const std::optional<size_t> task = tasks.take()) {
        const size_t first = *task * share;
        for (size_t i = first; i < std::min(first + share, count); ++i) {
          checker.check(table.functions()[i]);
          if (budget_.is_spent()) refuse(table);
        }
        if (progress_ && std::this_thread::get_id() == reporter) progress_(first, count);
      }
    });
  }

  [[noreturn]] void refuse(const FunctionTable& table) const {
    throw Failure(
        "{} cannot be checked: too many entries of its {} lead to the same code or tables; 'unspool tables' lists them",
        findings_.path, table.name());
  }

  void give_verdict(const FunctionTable& table, const FunctionTable::Function& function, EvidenceTable& all_evidence) {
    const size_t index = &function - table.functions().data();
    Evidence evidence = all_evidence.take(index);
    if (!all_evidence.is_fully_reached(index)) weigh_unreached(function, evidence, all_evidence);
    if (!evidence.wrong.empty()) {
      findings_.mismatches.push_back({identify(function, table.name()), with_instructions(std::move(evidence.wrong))});
    } else if (!evidence.doubts.empty()) {
      const Evidence::Doubt& first = *std::ranges::min_element(evidence.doubts, {}, &Evidence::Doubt::address);
      findings_.undecided.push_back({identify(function, table.name()), first.address, first.reason});
    } else {
      ++findings_.agreeing;
    }
  }

  void weigh_unreached(const AddressRange& function, Evidence& evidence, EvidenceTable& all_evidence) {
    const auto is_unreached = [&](const WrongRow& row) {
      return evidence.reach[row.address - function.start] == Reach::none;
    };
    std::ranges::copy_if(evidence.suspect, std::back_inserter(evidence.wrong), is_unreached);
    if (evidence.as_function && all_evidence.is_called(function.start)) evidence.wrong.push_back(*evidence.as_function);
    const uint64_t first =
        next_unreached<Arch>(image_.code_at(function.start), function, evidence.reach, function.start);
    if (first >= function.end || !evidence.doubts.empty()) return;
    evidence.doubts.push_back({first, evidence.as_function && first == evidence.as_function->address
                                          ? "it starts inside a frame, and no path leads there"
                                          : "no path reaches some of its code, which may be data"});
  }

  std::vector<WrongRow> with_instructions(std::vector<WrongRow> rows) const {
    std::ranges::sort(rows, {}, [](const WrongRow& row) { return std::pair(row.address, row.previous_address); });
    rows.erase(std::ranges::unique(rows, {}, &WrongRow::address).begin(), rows.end());
    const auto text = [&](uint64_t address) {
      return binary::disassemble(Arch::elf_machine, image_.code_at(address), address).text;
    };
    for (WrongRow& row : rows) {
      row.instruction = text(row.address);
      if (row.previous_address != 0) row.previous_instruction = text(row.previous_address);
    }
    return rows;
  }

  // Sorted, with none that touches another, and with a last one above all code.
  std::vector<AddressRange> merge_covered() {
    covered_.push_back({UINT64_MAX, UINT64_MAX});
    std::ranges::sort(covered_, {}, &AddressRange::start);
    std::vector<AddressRange> merged;
    for (const AddressRange& range : covered_) {
      if (merged.empty() || range.start > merged.back().end) merged.push_back(range);
      merged.back().end = std::max(merged.back().end, range.end);
    }
    return merged;
  }

  void list_uncovered() {
    const std::vector<AddressRange> covered = merge_covered();
    for (const Region& code : audit::code_regions(binary_)) {
      uint64_t address = code.address;
      for (auto range = std::ranges::upper_bound(covered, address, {}, &AddressRange::end);
           range != covered.end() && address < code.end(); ++range) {
        const uint64_t gap_end = std::min(range->start, code.end());
        const uint64_t first = flow::skip_filler<Arch>(code, address, gap_end);
        if (first < gap_end) findings_.uncovered.push_back(identify({first, gap_end}, ""));
        address = range->end;
      }
    }
  }

  FunctionId identify(const AddressRange& range, const char* table) {
    if (!symbols_) symbols_.emplace(&binary_, finder_ != nullptr ? finder_->find_symbol_file(binary_) : std::nullopt);
    return {range, table, symbols_->name_at(range.start)};
  }

  binary::Binary& binary_;
  const ElfImage& image_;
  binary::FileFinder* finder_;
  const FunctionProgress& progress_;
  FileFindings& findings_;
  flow::WorkBudget budget_;
  std::optional<binary::SymbolTable> symbols_;
  std::vector<AddressRange> covered_;
};

}  // namespace

FileFindings check_file(const std::string& path, binary::FileFinder* finder, const FunctionProgress& progress) {
  const std::unique_ptr<binary::Binary> binary = binary::Binary::open(path);
  audit::require_readable_tables(*binary, path);
  FileFindings findings = {path};
  visit_architecture(binary->machine(),
                     [&]<class Arch>(Arch) { FileChecker<Arch>(*binary, finder, progress, findings).check(); });
  return findings;
}

CheckOutcome check_paths(const CheckOptions& options, binary::FileFinder& finder, std::FILE* out) {
  const std::vector<audit::Input> inputs = audit::list_inputs(options.paths);
  CheckOutcome outcome;
  Totals totals;
  std::vector<FileFindings> all;
  StatusLine status;
  for (const audit::Input& input : inputs) {
    FileFindings findings = {input.path};
    try {
      findings = check_file(input.path, &finder, [&](uint64_t done, uint64_t total) {
        if (!status.is_due()) return;
        status.show(fmt::format("file {} of {}, function {} of {}: {}", &input - inputs.data() + 1, inputs.size(), done,
                                total, printable(base_name(input.path))));
      });
    } catch (const Failure& failure) {
      findings.error = failure.what();
      outcome.missed_a_path |= input.named;
    }
    totals.add(findings);
    if (!options.json || !findings.error.empty()) status.clear();
    if (!findings.error.empty()) fmt::print(stderr, "unspool: {}\n", printable(findings.error));
    if (options.json) {
      all.push_back(std::move(findings));
    } else if (findings.error.empty()) {
      print_findings(findings, options.list_all ? SIZE_MAX : (input.named ? 10 : 0), out);
    }
  }
  status.clear();
  if (options.json) print_findings_json(all, totals, out);
  if (!options.json && inputs.size() > 1) print_totals(totals, out);
  outcome.found_faults = totals.mismatch + totals.faulty_entries > 0;
  outcome.missed_a_path |= totals.files == 0;
  return outcome;
}

}  // namespace unspool::check
