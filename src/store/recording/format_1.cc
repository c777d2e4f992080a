#include "store/recording/format_1.h"

#include <fmt/core.h>

#include <utility>

#include "profile/builder.h"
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

void separate_waits(profile::Profile& profile) {
  std::vector<Event>& events = profile.run.events;
  for (Sample& sample : profile.samples) {
    if (sample.stack == profile::no_id) continue;
    const profile::Stack& stack = profile.stacks[sample.stack];
    if (profile.frames[stack.frame].kind != profile::FrameKind::wait) continue;
    if (events.size() == 1) events.push_back(Event::off_cpu(events[0].frequency_hz));
    sample.event = 1;
    sample.stack = stack.callers;
  }
}

// The table lists calls in the order of their ends. A recording that was cut off has samples without one.
void label_calls(Database& database, profile::Builder& builder) {
  const size_t function_count = builder.profile().run.trace.value().functions.size();
  std::vector<Sample> samples = std::exchange(builder.profile().samples, {});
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
  for (profile::Frame& frame : profile.frames) {
    const profile::Module& module = profile.modules[frame.module];
    frame.kind = module.path == "[off-cpu]" ? profile::FrameKind::wait : profile::usual_frame_kind(module);
  }
  for (Sample& sample : profile.samples) sample.weight = sample.count * profile.run.main_event().period;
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
