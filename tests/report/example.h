#pragma once

#include <string>
#include <vector>

#include "profile/builder.h"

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

  profile::Builder builder;

 private:
  uint32_t threads_ = 0;
};

}  // namespace unspool::report
