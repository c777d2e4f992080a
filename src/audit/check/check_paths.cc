#include "audit/check/check_paths.h"

#include "audit/check/file_checker.h"
#include "audit/check/findings_report.h"
#include "audit/tables/inputs.h"
#include "support/failure.h"
#include "support/status_line.h"
#include "support/text.h"

namespace unspool::check {

using audit::Input;

CheckOutcome check_paths(const CheckOptions& options, binary::FileFinder& finder, std::FILE* out) {
  const std::vector<Input> inputs = audit::list_inputs(options.paths);
  CheckOutcome outcome;
  Totals totals;
  std::vector<FileFindings> all;
  StatusLine status;
  for (const Input& input : inputs) {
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
