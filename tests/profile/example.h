#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/builder.h"
#include "profile/duration_buckets.h"
#include "profile/query/baseline.h"
#include "profile/query/events.h"

namespace unspool::test {

constexpr const char* hostile_name = "a;b\n</script><!--<img src=x>\033[31m\xff\"\\é";
constexpr const char* hostile_name_as_text = R"(a;b\x0a</script><!--<img src=x>\x1b[31m\xff"\é)";

// A profile, written as paths of names.
class Example {
 public:
  struct Call {
    Call(const char* function, Method found_by = Method::dwarf) : name(function), method(found_by) {}

    std::string name;
    Method method;
  };

  Example() {
    profile().run = {
        .target = "app --fast", .events = {profile::Event::cpu_time("cpu-clock", 1000)}, .duration_ns = 1'500'000'000};
    builder.module({profile::ModuleKind::file, "/bin/app"});
    builder.module({profile::ModuleKind::kernel, "[kernel]"});
  }

  profile::Profile& profile() { return builder.profile(); }

  // As a report gets it.
  profile::Profile shown(const std::string& event = "") {
    profile::Profile copy = profile();
    profile::select_events(copy, event, "x.db");
    if (base_) profile::set_baseline(copy, *base_);
    return copy;
  }

  // Makes the samples so far the base.
  void make_base() {
    base_ = shown();
    profile().samples.clear();
  }

  // Later samples are of this event. Before any sample, it replaces the usual one.
  void use_event(const profile::Event& event) {
    if (profile().samples.empty()) profile().run.events.clear();
    event_ = id_of(event);
  }

  // Every call is from a new address, so reports have to merge them by name.
  void add(size_t count, const std::string& comm, const std::vector<Call>& path, Ending ending = Ending::complete) {
    profile::StackId stack = profile::no_id;
    for (const Call& call : path) {
      const profile::ModuleId module = call.method == Method::kernel ? 1 : 0;
      const profile::FrameId frame = builder.frame(module, profile().frames.size());
      profile().frames[frame].function = builder.function(module, call.name);
      stack = builder.stack({stack, frame, call.method});
    }
    repeat(count, {0, builder.thread({1, ++threads_, comm}), stack, ending});
  }

  // One sample of its own weight.
  void add_weighing(uint64_t weight, const std::vector<Call>& path) {
    add(1, "app", path);
    profile().samples.back().weight = weight;
  }

  // One sample of a thread that was blocked for so many periods of 1 ms.
  void add_wait(uint64_t periods, const std::vector<Call>& path, const std::string& comm = "app") {
    add(1, comm, path);
    profile::Sample& sample = profile().samples.back();
    sample.event = id_of(profile::Event::off_cpu(1000));
    sample.count = periods;
    sample.weight = periods * 1'000'000;
  }

  // Of 1,000 units, main > heavy has 900 in one sample, and main > light has 100 in nine.
  void add_unequal_weights(const std::string& event = "page-faults", profile::Unit unit = profile::Unit::count) {
    use_event({.name = event, .unit = unit, .period = 0});
    add_with_lines(1, {{{"main", 11}}, {{"heavy", 12}}});
    profile().samples.back().weight = 900;
    for (const uint64_t weight : {1, 2, 3, 4, 5, 10, 20, 25, 30}) {
      add_with_lines(1, {{{"main", 13}}, {{"light", 14}}});
      profile().samples.back().weight = weight;
    }
  }

  struct Line {
    std::string function;
    uint32_t line = 0;  // in FUNCTION.c, where the function is declared on line 10
    uint32_t discriminator = 0;
  };

  // Each frame is a function's line, then those of the calls that are inlined there.
  void add_with_lines(size_t count, const std::vector<std::vector<Line>>& frames, uint64_t time_ns = 0) {
    profile::StackId stack = profile::no_id;
    for (const std::vector<Line>& lines : frames) {
      const profile::FrameId id = builder.frame(0, profile().frames.size());
      profile::Frame& frame = profile().frames[id];
      for (const auto& [name, line, discriminator] : lines) {
        const profile::FileId file = builder.file("/src/" + name + ".c");
        const profile::FunctionId function = builder.function({0, name, name, file, 10});
        if (frame.function == profile::no_id) frame.function = function;
        frame.location = builder.location({function, file, line, discriminator, frame.location});
      }
      stack = builder.stack({stack, id, Method::dwarf});
    }
    repeat(count, {time_ns, builder.thread({1, 1, "app"}), stack});
  }

  struct Code {
    std::string module;
    std::string name;
    std::string file;
    uint32_t line = 0;
    uint32_t first_line = 1;
    Method method = Method::dwarf;
  };

  // Frames of any modules. Outside files and the kernel their offsets are like hashes.
  void add_mixed(size_t count, const std::vector<Code>& path) {
    profile::StackId stack = profile::no_id;
    for (const Code& code : path) {
      const auto& modules = profile().modules;
      const auto module =
          static_cast<uint32_t>(std::ranges::find(modules, code.module, &profile::Module::path) - modules.begin());
      if (module == modules.size()) builder.module({profile::ModuleKind::anonymous, code.module});
      const profile::FrameId id = builder.frame(module, profile().frames.size() + (module > 1 ? uint64_t{1} << 62 : 0));
      profile::Frame& frame = profile().frames[id];
      const profile::FileId file = code.file.empty() ? profile::no_id : builder.file(code.file);
      frame.function = builder.function({module, code.name, "", file, code.first_line});
      if (!code.file.empty()) frame.location = builder.location({frame.function, file, code.line});
      stack = builder.stack({stack, id, code.method});
    }
    repeat(count, {0, builder.thread({1, 1, "app"}), stack});
  }

  // Makes it a trace, with a call of the path's last function for each duration.
  void add_calls(const std::vector<Call>& path, const std::vector<uint64_t>& durations_ns) {
    use_event(profile::Event::calls("uprobes"));
    profile::Trace& trace = profile().run.trace ? *profile().run.trace : profile().run.trace.emplace();
    const auto id = static_cast<uint32_t>(
        std::ranges::find(trace.functions, path.back().name, &profile::TracedFunction::name) - trace.functions.begin());
    profile::TracedFunction& function = id < trace.functions.size()
                                            ? trace.functions[id]
                                            : trace.functions.emplace_back(profile::TracedFunction{path.back().name});
    for (const uint64_t duration_ns : durations_ns) {
      add(1, "app", path);
      const profile::Sample sample = profile().samples.back();
      profile().samples.pop_back();
      builder.add_sample(sample, std::array{builder.label(profile::traced_label, id),
                                            builder.label(profile::duration_label, duration_ns),
                                            builder.label(profile::off_cpu_label, duration_ns / 2)});
      function.returned = ++function.calls;
      function.total_ns += duration_ns;
      function.longest_ns = std::max(function.longest_ns, duration_ns);
      ++function.histogram[duration_bucket_of(duration_ns)];
    }
  }

  profile::Builder builder;

 private:
  profile::EventId id_of(const profile::Event& event) {
    std::vector<profile::Event>& events = profile().run.events;
    const auto id = static_cast<profile::EventId>(std::ranges::find(events, event) - events.begin());
    if (id == events.size()) events.push_back(event);
    return id;
  }

  void repeat(size_t count, profile::Sample sample) {
    sample.event = event_;
    sample.weight = profile().run.events[event_].period;
    profile().samples.insert(profile().samples.end(), count, sample);
  }

  uint32_t threads_ = 0;
  profile::EventId event_ = 0;
  std::optional<profile::Profile> base_;
};

// A line "thread;outer;inner TOTAL" for each path, with the total of the samples' counts, or of another field.
inline std::string list_paths(const profile::Profile& profile,
                              uint64_t profile::Sample::* amount = &profile::Sample::count) {
  std::map<std::string, uint64_t> totals;
  for (const profile::Sample& sample : profile.samples) {
    std::string path;
    for (profile::StackId id = sample.stack; id != profile::no_id; id = profile.stacks[id].callers) {
      path.insert(0, ";" + profile.functions[profile.frames[profile.stacks[id].frame].function].name);
    }
    totals[profile.threads[sample.thread].name + path] += sample.*amount;
  }
  std::string text;
  for (const auto& [path, total] : totals) text += path + " " + std::to_string(total) + "\n";
  return text;
}

}  // namespace unspool::test
