#include <algorithm>
#include <ranges>

#include "profile/query/baseline.h"
#include "profile/query/call_breakdown.h"
#include "profile/query/calls.h"
#include "profile/query/groups.h"
#include "profile/query/hot_functions.h"
#include "profile/query/rates.h"
#include "profile/query/shares.h"
#include "profile/query/time_axis.h"
#include "profile/query/trust.h"
#include "report/formats.h"
#include "support/clock.h"
#include "support/json_writer.h"
#include "support/numbers.h"

namespace unspool::report {
namespace {

using Json = IndentingJsonWriter;

constexpr size_t most_callers = 1000;
constexpr size_t most_slowest = 20;
constexpr size_t most_paths = 50;
constexpr unsigned bars_a_doubling = 4;

void write_trust(Json& json, const Trust& trust) {
  const auto by_reason = [&](auto value_of) {
    return [&, value_of] {
      for (const auto& [ending, doubt] : trust.incomplete) json.fields(describe(ending), value_of(doubt));
    };
  };
  const auto culprits = [&json](const Trust::Doubt& doubt) {
    return [&json, &doubt] {
      for (const auto& [path, samples] : doubt.modules) json.fields(path, samples);
    };
  };
  json.fields("samples", trust.samples, "complete", trust.complete);
  if (trust.unread > 0) json.fields("unread", trust.unread);
  json.fields("incomplete", by_reason([](const Trust::Doubt& doubt) { return doubt.samples; }));
  json.fields("derived", trust.derived.samples, "guessed", trust.guessed.samples, "late", trust.late);
  json.fields("missing_caller", trust.missing_caller.samples);
  json.fields("blame", [&] {
    json.fields("incomplete", by_reason(culprits), "derived", culprits(trust.derived));
    json.fields("guessed", culprits(trust.guessed), "missing_caller", culprits(trust.missing_caller));
  });
}

// The samples' weights have been multiplied by `factor`.
void write_coverage(Json& json, const Run& run, std::span<const Sample> samples, double factor) {
  const Coverage& coverage = run.coverage.value();
  const Load cores = measure_load(run, samples, Event::Kind::cpu_time);
  const Load waiting = measure_load(run, samples, Event::Kind::wait);
  json.fields("hosts", coverage.hosts, "host_seconds", host_seconds(coverage), "bin_ns", coverage.bin_ns);
  json.array("bins", coverage.bins, [&](const Coverage::Bin& bin) {
    const auto index = static_cast<size_t>(&bin - coverage.bins.data());
    const auto write_load = [&](const char* name, const Load& load) {
      if (load.empty()) return;
      const std::optional<double>& height = load[index];
      json.fields(name, height ? std::optional(*height / factor) : std::nullopt);
    };
    json.value([&] {
      json.fields("time", (run.start_unix_ns + index * coverage.bin_ns) / second);
      write_load("cores", cores);
      write_load("waiting", waiting);
      json.fields("watched_ns", bin.watched_ns, "hosts", share(bin.host_ns, bin.watched_ns));
    });
  });
}

void write_run(Json& json, const Profile& profile, const Run& run, std::span<const Sample> samples, double factor = 1) {
  const Event& event = run.main_event();
  const Trust trust = measure_trust(profile, samples);
  json.fields("target", run.target, "engine", run.engine, "duration_ns", run.duration_ns);
  json.fields("frequency_hz", event.frequency_hz, "event", event.name, "unit", name_of(event.unit));
  json.fields("weight", total_weight(samples));
  write_trust(json, trust);
  json.fields("lost", run.lost);
  if (trust.unsampled > 0 && event.period > 0) json.fields("unsampled", trust.unsampled / event.period);
  json.array("events", run.recorded, [&](const EventTotal& total) {
    json.object("name", total.event.name, "unit", name_of(total.event.unit), "samples", total.samples, "weight",
                total.weight);
  });
  json.array("notes", run.notes);
  if (run.coverage) json.fields("coverage", [&] { write_coverage(json, run, samples, factor); });
  if (run.memory.empty()) return;
  json.array("memory", run.memory, [&](const MemoryLevel& level) {
    json.tuple(level.time_ns, level.blocks, level.mappings, level.resident);
  });
}

void write_traced_function(Json& json, const TracedFunction& function, const Percentiles& times) {
  const auto time = [&](uint64_t ns) { return function.returned > 0 ? std::optional(ns) : std::nullopt; };
  json.fields("name", function.name, "calls", function.calls, "returned", function.returned);
  json.fields("left_by_tail_call", function.left_by_tail_call, "total_ns", function.total_ns);
  json.fields("p50_ns", time(times.p50_ns), "p90_ns", time(times.p90_ns), "p99_ns", time(times.p99_ns));
  json.fields("max_ns", time(function.longest_ns));
  json.array("histogram", make_histogram(function, bars_a_doubling),
             [&](const HistogramBar& bar) { json.tuple(bar.from_ns, bar.below_ns, bar.calls); });
}

void write_sampled_time(Json& json, const CallBreakdown::Part& part) {
  json.fields("time_ns", part.time_ns, "sampled_ns", part.sampled_ns, "samples", part.samples);
  json.array("stacks", std::span(part.paths).first(std::min(part.paths.size(), most_paths)), [&](const auto& path) {
    json.value([&] {
      json.fields("time_ns", path.time_ns);
      json.array("stack", std::views::reverse(path.names));
    });
  });
}

void write_breakdown(Json& json, const CallBreakdown& breakdown) {
  json.fields("calls", breakdown.calls, "duration_ns", breakdown.duration_ns);
  json.fields("on_cpu", [&] { write_sampled_time(json, breakdown.on_cpu); });
  json.fields("waiting", [&] { write_sampled_time(json, breakdown.waiting); });
  json.fields("preempted_ns", breakdown.preempted_ns, "unknown_ns", breakdown.unknown_ns);
}

void write_trace(Json& json, const Profile& profile, const Trace& trace) {
  const std::vector<Percentiles> percentiles = find_percentiles(profile);
  FrameNames names(profile);
  CallBreakdowns breakdowns(profile, names);
  const auto write_breakdown_of = [&](std::span<const Call> calls) {
    json.fields("breakdown", [&] { write_breakdown(json, breakdowns.of(calls)); });
  };
  std::vector<Caller> callers = find_callers(profile, names);
  callers.resize(std::min(callers.size(), most_callers));

  json.fields("slower_than_ns", trace.slower_than_ns, "overhead_ns", trace.overhead_ns);
  json.array("functions", trace.functions, [&](const TracedFunction& function) {
    const auto id = static_cast<uint32_t>(&function - trace.functions.data());
    json.value([&] {
      write_traced_function(json, function, percentiles[id]);
      if (profile.within_calls) write_breakdown_of(find_outermost_calls(profile, id));
    });
  });
  json.array("callers", callers, [&](const Caller& caller) {
    json.object("caller", caller.name, "function", trace.functions[caller.function].name, "calls", caller.calls,
                "total_ns", caller.total_ns);
  });
  json.array("slowest", find_slowest_calls(profile, most_slowest), [&](const Call& call) {
    const Sample& sample = *call.sample;
    const Thread& thread = profile.threads[sample.thread];
    json.value([&] {
      json.fields("function", trace.functions[call.function].name, "duration_ns", call.duration_ns);
      json.fields("off_cpu_ns", call.off_cpu_ns, "time_ns", sample.time_ns, "pid", thread.pid, "tid", thread.tid);
      json.fields("thread", thread.name, "complete", sample.ending == Ending::complete);
      json.array("stack", names_of_stack(profile, sample.stack, names));
      for (const auto& [name, value] : find_values(profile, call)) json.fields(name, value);
      if (profile.within_calls) write_breakdown_of({&call, 1});
    });
  });
}

void write_overview(Json& json, const Profile& profile) {
  write_run(json, profile, profile.run, profile.samples);
  if (const auto& trace = profile.run.trace) json.fields("trace", [&] { write_trace(json, profile, *trace); });
  if (!profile.base) return;
  const Baseline& base = *profile.base;
  json.fields("comparison", name_of(base.comparison), "base", [&] {
    if (compares_rates(profile)) json.fields("factor", base_factor(profile));
    write_run(json, profile, base.run, base.samples, base_factor(profile));
  });
}

void write_tables(Json& json, const Profile& profile, const Options& options) {
  constexpr size_t most_groups_with_functions = 100;
  FrameNames names(profile);
  const Shares shares(profile);
  const auto write_amount = [&](const std::string& field, const Counts& counts, Measure measure) {
    json.fields(field, counts.now.*measure);
    if (profile.base)
      json.fields("base_" + field, counts.base.*measure, field + "_is_noise", shares.is_noise(counts, measure));
  };
  const auto write_functions = [&](Sides sides) {
    std::vector<HotFunction> functions = find_hot_functions(profile, names, &Tally::total, sides);
    sort_functions(functions, shares, names, measure_of(options));
    if (options.top != 0 && options.top < functions.size()) functions.resize(options.top);
    json.array("functions", functions, [&](const HotFunction& function) {
      json.value([&] {
        const FrameName& name = names[function.name];
        json.fields("name", name.text, "module", profile.modules[name.module].path);
        if (!name.file.empty()) json.fields("file", name.file, "line", name.line);
        write_amount("self", function.counts, &Tally::self);
        write_amount("total", function.counts, &Tally::total);
      });
    });
  };
  write_functions(Sides::of(profile));
  if (!has_groups(profile)) return;
  size_t written = 0;
  json.array("groups", find_groups(profile, names), [&](const Group& group) {
    json.value([&] {
      json.fields("name", names[group.name].text);
      write_amount("weight", group.counts, &Tally::total);
      if (written++ < most_groups_with_functions) write_functions(select_group(profile, names, group.name).sides());
    });
  });
}

}  // namespace

std::string json_overview(const Profile& profile) {
  Json json;
  json.value([&] { write_overview(json, profile); });
  return json.text();
}

void print_json(const Profile& profile, std::FILE* out, const Options& options) {
  Json json;
  json.value([&] {
    write_overview(json, profile);
    write_tables(json, profile, options);
  });
  put(out, json.text());
  put(out, "\n");
}

}  // namespace unspool::report
