#include "report/exports/json.h"

#include <fmt/format.h>

#include "profile/query/trust.h"
#include "report/output.h"
#include "report/report.h"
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

namespace {

using Fields = std::vector<std::string>;

template <class Value>
std::string field(std::string_view name, const Value& value) {
  return fmt::format("{}: {}", json_string(name), value);
}

std::string on_one_line(const Fields& fields) { return fmt::format("{{{}}}", fmt::join(fields, ", ")); }

std::string on_lines(const Fields& fields, const std::string& margin) {
  return fmt::format("{{\n{0}  {1}\n{0}}}", margin, fmt::join(fields, ",\n  " + margin));
}

std::string json_culprits(const profile::Trust::Doubt& doubt) {
  Fields modules;
  for (const auto& [path, samples] : doubt.modules) modules.push_back(field(path, samples));
  return on_one_line(modules);
}

Fields overview_fields(const profile::Run& run, const profile::Trust& trust) {
  Fields reasons;
  Fields culprits_by_reason;
  for (const auto& [ending, doubt] : trust.incomplete) {
    reasons.push_back(field(describe(ending), doubt.samples));
    culprits_by_reason.push_back(field(describe(ending), json_culprits(doubt)));
  }
  const Fields blame = {field("incomplete", on_one_line(culprits_by_reason)),
                        field("derived", json_culprits(trust.derived)), field("guessed", json_culprits(trust.guessed)),
                        field("missing_caller", json_culprits(trust.missing_caller))};
  std::vector<std::string> notes;
  notes.reserve(run.notes.size());
  for (const std::string& note : run.notes) notes.push_back(json_string(note));

  Fields fields = {field("target", json_string(run.target)),
                   field("engine", json_string(run.engine)),
                   field("duration_ns", run.duration_ns),
                   field("frequency_hz", run.frequency_hz),
                   field("samples", trust.samples),
                   field("complete", trust.complete),
                   field("incomplete", on_one_line(reasons)),
                   field("derived", trust.derived.samples),
                   field("guessed", trust.guessed.samples),
                   field("late", trust.late),
                   field("missing_caller", trust.missing_caller.samples),
                   field("lost", run.lost),
                   field("blame", on_one_line(blame)),
                   field("notes", fmt::format("[{}]", fmt::join(notes, ", ")))};
  if (trust.unsampled > 0) fields.push_back(field("unsampled", trust.unsampled));
  return fields;
}

}  // namespace

std::string json_overview(const profile::Profile& profile) {
  Fields fields = overview_fields(profile.run, profile::measure_trust(profile, profile.samples));
  if (profile.run.trace) fields.push_back(field("trace", json_trace(profile)));
  if (profile.base) {
    const profile::Trust trust = profile::measure_trust(profile, profile.base->samples);
    fields.push_back(field("base", on_lines(overview_fields(profile.base->run, trust), "  ")));
  }
  return on_lines(fields, "");
}

void print_json(const profile::Profile& profile, std::FILE* out) { put(out, json_overview(profile) + '\n'); }

}  // namespace unspool::report
