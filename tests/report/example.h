#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "profile/builder.h"
#include "profile/duration_buckets.h"

namespace unspool::report {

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
    profile().run = {.target = "app --fast", .event = "cpu-clock", .frequency_hz = 999, .duration_ns = 1'500'000'000};
    builder.module({profile::ModuleKind::file, "/bin/app"});
    builder.module({profile::ModuleKind::kernel, "[kernel]"});
  }

  profile::Profile& profile() { return builder.profile(); }

  // Every call is from a new address, so reports have to merge them by name.
  void add(size_t count, const std::string& comm, const std::vector<Call>& path, Ending ending = Ending::complete) {
    profile::StackId stack = profile::no_id;
    for (const Call& call : path) {
      const profile::ModuleId module = call.method == Method::kernel ? 1 : 0;
      const profile::FrameId frame = builder.frame(module, profile().frames.size());
      profile().frames[frame].function = builder.function(module, call.name);
      stack = builder.stack(stack, frame, call.method);
    }
    const profile::Sample sample = {0, builder.thread(1, ++threads_, comm), stack, ending};
    profile().samples.insert(profile().samples.end(), count, sample);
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
      stack = builder.stack(stack, id, Method::dwarf);
    }
    profile().samples.insert(profile().samples.end(), count, {time_ns, builder.thread(1, 1, "app"), stack});
  }

  // Makes it a trace, with a call of the path's last function for each duration.
  void add_calls(const std::vector<Call>& path, const std::vector<uint64_t>& durations_ns) {
    profile::Trace& trace = profile().run.trace ? *profile().run.trace : profile().run.trace.emplace();
    const auto id = static_cast<uint32_t>(
        std::ranges::find(trace.functions, path.back().name, &profile::TracedFunction::name) - trace.functions.begin());
    profile::TracedFunction& function = id < trace.functions.size()
                                            ? trace.functions[id]
                                            : trace.functions.emplace_back(profile::TracedFunction{path.back().name});
    for (const uint64_t duration_ns : durations_ns) {
      profile().calls.push_back({profile().samples.size(), id, duration_ns, duration_ns / 2});
      add(1, "app", path);
      function.returned = ++function.calls;
      function.total_ns += duration_ns;
      function.longest_ns = std::max(function.longest_ns, duration_ns);
      ++function.histogram[duration_bucket_of(duration_ns)];
    }
  }

  profile::Builder builder;

 private:
  uint32_t threads_ = 0;
};

}  // namespace unspool::report
