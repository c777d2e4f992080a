#include "report/json.h"

#include <fmt/format.h>

#include "report/output.h"
#include "report/report.h"
#include "report/trust.h"
#include "support/text.h"

namespace unspool::report {

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : printable(text)) {
    switch (letter) {
      case '"': quoted += "\\\""; break;
      case '\\': quoted += "\\\\"; break;
      case '<': quoted += "\\u003c"; break;
      default: quoted += letter;
    }
  }
  return quoted += '"';
}

std::string json_overview(const profile::Profile& profile) {
  const profile::Run& run = profile.run;
  const Trust trust = measure_trust(profile);
  std::vector<std::string> reasons;
  reasons.reserve(trust.incomplete.size());
  for (const auto& [ending, samples] : trust.incomplete) {
    reasons.push_back(fmt::format("{}: {}", json_string(describe(ending)), samples));
  }
  std::vector<std::string> notes;
  notes.reserve(run.notes.size());
  for (const std::string& note : run.notes) notes.push_back(json_string(note));

  return fmt::format(R"({{
  "target": {},
  "engine": {},
  "duration_ns": {},
  "frequency_hz": {},
  "samples": {},
  "complete": {},
  "incomplete": {{{}}},
  "derived": {},
  "guessed": {},
  "late": {},
  "missing_caller": {},
  "lost": {},
  "notes": [{}]{}
}})",
                     json_string(run.target), json_string(run.engine), run.duration_ns, run.frequency_hz, trust.samples,
                     trust.complete, fmt::join(reasons, ", "), trust.derived, trust.guessed, trust.late,
                     trust.missing_caller, run.lost, fmt::join(notes, ", "),
                     run.trace ? ",\n  \"trace\": " + json_trace(profile) : "");
}

void print_json(const profile::Profile& profile, std::FILE* out) { put(out, json_overview(profile) + '\n'); }

}  // namespace unspool::report
