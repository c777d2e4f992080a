#include "store/recording/format_1.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "profile/builder.h"
#include "profile/query/shares.h"
#include "store/recording/table_reader.h"

namespace unspool::store {
namespace {

using profile::Event;
using profile::Sample;

// `record` sampled CPU time by the cycle counter where there was one.
Event read_event(Database& database, bool is_trace) {
  TableReader run(database, "run", "event, frequency_hz");
  run.require(run.next(), "no row");
  const std::string name(run.text(0));
  if (is_trace) return Event::calls(name);
  const auto mentions = [&](const char* text) { return name.find(text) != std::string::npos; };
  const bool is_time = mentions("clock") || mentions("timer") || (mentions("cycles") && !mentions("stall"));
  const Event event = Event::cpu_time(name, run.word(1));
  return is_time && !mentions(", ") && event.period > 0 ? event : Event{.name = name, .frequency_hz = run.word(1)};
}

// The stacks that ended in [off-cpu] stay, but no sample has them any more.
void separate_waits(profile::Profile& profile) {
  std::vector<Event>& events = profile.run.events;
  std::vector<bool> is_off_cpu;
  is_off_cpu.reserve(profile.frames.size());
  for (const profile::Frame& frame : profile.frames)
    is_off_cpu.push_back(profile.modules[frame.module].path == "[off-cpu]");
  if (std::ranges::count(is_off_cpu, true) == 0) return;
  events.push_back(Event::off_cpu(events[0].frequency_hz));
  for (Sample& sample : profile.samples) {
    if (sample.stack == profile::no_id || !is_off_cpu[profile.stacks[sample.stack].frame]) continue;
    sample.event = 1;
    sample.stack = profile.stacks[sample.stack].callers;
  }
}

// The table names samples by rowid, in the order in which the calls ended. A recording that was cut off has samples
// without a call.
void label_calls(Database& database, profile::Builder& builder) {
  const size_t function_count = builder.profile().run.trace.value().functions.size();
  std::vector<Sample> samples = std::exchange(builder.profile().samples, {});
  if (Statement(database, "SELECT 1 FROM samples WHERE rowid NOT BETWEEN 1 AND ?").query(samples.size()))
    database.fail_as_damaged("table 'samples' has a missing row");
  std::vector<bool> has_call(samples.size());
  std::vector<profile::Label> labels;
  for (TableReader rows(database, "calls", "sample - 1, traced, duration_ns, off_cpu_ns"); rows.next();) {
    const uint64_t sample = rows.number_below(0, samples.size());
    rows.require(!has_call[sample], "two rows for one sample");
    has_call[sample] = true;
    labels = {builder.label(profile::traced_label, rows.id(1, function_count))};
    if (const auto time = rows.optional_amount(2)) labels.push_back(builder.label(profile::duration_label, *time));
    if (const auto time = rows.optional_amount(3)) labels.push_back(builder.label(profile::off_cpu_label, *time));
    builder.add_sample(samples[sample], labels);
  }
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    if (!has_call[sample]) builder.add_sample(samples[sample]);
  }
}

}  // namespace

int64_t format_of(Database& database) {
  Statement version(database, "PRAGMA user_version");
  return version.query() ? version.integer(0).value_or(0) : 0;
}

void upgrade_from_format_1(Database& database, profile::Profile& profile) {
  profile.run.events = {read_event(database, profile.run.trace.has_value())};
  const uint64_t period = profile.run.main_event().period;
  if (profile::count_samples(profile.samples) > INT64_MAX / period)
    database.fail_as_damaged("table 'samples' has counts whose sum is out of range");
  for (Sample& sample : profile.samples) sample.weight = sample.count * period;
  if (profile.run.main_event().kind == Event::Kind::cpu_time) separate_waits(profile);
  if (!profile.run.trace) return;
  profile::Builder builder(std::move(profile));
  label_calls(database, builder);
  profile = std::move(builder.profile());
}

void drop_format_1(Database& database) {
  database.execute("DROP VIEW stacks");
  for (const char* table : {"run", "notes", "methods", "endings", "modules", "segments", "files", "functions", "places",
                            "frames", "branches", "threads", "samples", "trace", "traced", "histograms", "calls"}) {
    database.execute(fmt::format("DROP TABLE {}", table).c_str());
  }
}

}  // namespace unspool::store
