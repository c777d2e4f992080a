// LLVM's text sample profile, for `clang -fprofile-sample-use`. The compiler wants to know how often each line ran.
// Samples tell where time went, so a line's count is the samples in it, and calls are estimated from those.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "profile/query/scale.h"
#include "profile/query/shares.h"
#include "report/formats.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

// A location in a function, in a form that survives edits elsewhere in the file.
struct Site {
  uint32_t offset = 0;  // from the line of the function's declaration
  uint32_t discriminator = 0;

  auto operator<=>(const Site&) const = default;
};

struct Line {
  uint64_t samples = 0;
  std::map<std::string, uint64_t> calls;  // by callee
};

// A function, or one inlined copy of it.
struct Body {
  uint64_t total = 0;
  std::map<Site, Line> lines;
  std::map<std::pair<Site, std::string>, Body> inlined;
};

// Clang packs the base discriminator with a duplication factor and a copy id, and looks counts up by the base.
uint32_t base_discriminator(uint32_t packed) {
  if ((packed & 1) != 0) return 0;
  const uint32_t bits = packed >> 1;
  return (bits & 0x1f) | ((bits & 0x20) != 0 ? (bits >> 1) & 0xfe0 : 0);
}

// The format has no quoting. Whatever could be taken for its syntax becomes \xNN, and then matches no function.
std::string symbol_of(const Function& function) {
  std::string symbol;
  for (const unsigned char byte : function.symbol.empty() ? function.name : function.symbol) {
    const bool is_letter = byte < 0x80 && (std::isalpha(byte) != 0 || byte == '_' || byte == '$' || byte == '.');
    if (is_letter || (std::isdigit(byte) != 0 && !symbol.empty())) {
      symbol += static_cast<char>(byte);
    } else {
      symbol += fmt::format("\\x{:02x}", byte);
    }
  }
  return symbol.empty() ? "_" : symbol;
}

// Offsets need the line of each function's declaration, which mere line tables lack.
bool has_site(const Profile& profile, const Frame& frame) {
  if (frame.location == no_id || is_managed(frame.kind)) return false;
  const LocationId location = outermost_location(profile, frame.location);
  return profile.functions[profile.locations[location].function].line != 0;
}

// The samples that end in each stack, or 0 if they end outside any line. Where weights vary, a sample of the mean
// weight counts as 1, so only sums are rounded.
std::vector<double> count_samples_in_lines(const Profile& profile) {
  const uint64_t common = common_weight(profile.samples);
  const double step =
      common != 0 ? static_cast<double>(common) : share(total_weight(profile.samples), count_samples(profile.samples));
  std::vector<double> counts(profile.stacks.size());
  for (const Sample& sample : profile.samples) {
    if (sample.stack != no_id && step > 0) counts[sample.stack] += static_cast<double>(sample.weight) / step;
  }
  for (size_t id = 0; id < counts.size(); ++id) {
    if (counts[id] > 0 && !has_site(profile, profile.frames[profile.stacks[id].frame])) counts[id] = 0;
  }
  return counts;
}

ModuleId choose_binary(const Profile& profile, const std::vector<double>& counts, const std::string& name) {
  std::vector<double> samples(profile.modules.size());
  for (size_t id = 0; id < counts.size(); ++id) samples[profile.frames[profile.stacks[id].frame].module] += counts[id];

  ModuleId best = no_id;
  for (ModuleId id = 0; id < samples.size(); ++id) {
    const Module& module = profile.modules[id];
    const bool matches =
        name.empty() || name == module.path || name == base_name(module.path) || name == module.build_id;
    if (matches && (best == no_id || samples[id] > samples[best])) best = id;
  }
  if (best == no_id && !name.empty()) {
    throw Failure("the profile has no binary '{}'; give a file's name, its path or its build id", printable(name));
  }
  if (best == no_id || samples[best] == 0) {
    throw Failure(
        "no sample lies in a known line of {}; build it with clang -gline-tables-only -fdebug-info-for-profiling, "
        "and record it again; a recording made with --no-symbols needs 'unspool symbolize' first",
        name.empty() ? "the program" : printable(name));
  }
  fmt::print(stderr, "unspool: the profile is of {}, with {} in its lines\n", printable(profile.modules[best].path),
             count_of(std::llround(samples[best]), "sample"));
  return best;
}

// How often a function was entered, in the unit of its lines: the count of its first line that has one.
uint64_t estimate_entries(const Body& body) {
  const bool starts_inlined =
      !body.inlined.empty() && (body.lines.empty() || body.inlined.begin()->first.first < body.lines.begin()->first);
  if (starts_inlined) return estimate_entries(body.inlined.begin()->second);
  return body.lines.empty() ? 0 : body.lines.begin()->second.samples;
}

std::string site_text(const Site& site) {
  return site.discriminator == 0 ? std::to_string(site.offset) : fmt::format("{}.{}", site.offset, site.discriminator);
}

void print_body(const Body& body, size_t depth, std::FILE* out) {
  const std::string indent(depth, ' ');
  for (const auto& [site, line] : body.lines) {
    std::string targets;
    uint64_t calls = 0;
    for (const auto& [callee, count] : line.calls) {
      targets += fmt::format(" {}:{}", callee, count);
      calls += count;
    }
    put(out, fmt::format("{}{}: {}{}\n", indent, site_text(site), std::max(line.samples, calls), targets));
  }
  for (const auto& [call, copy] : body.inlined) {
    put(out, fmt::format("{}{}: {}:{}\n", indent, site_text(call.first), call.second, copy.total));
    print_body(copy, depth + 1, out);
  }
}

class SampleProfile {
 public:
  SampleProfile(const Profile& profile, const std::vector<double>& counts, ModuleId binary) : profile_(profile) {
    std::vector<double> in_frame(profile.frames.size());
    std::map<std::pair<FunctionId, LocationId>, double> under_call;
    for (size_t id = 0; id < counts.size(); ++id) {
      const Stack& stack = profile.stacks[id];
      if (counts[id] == 0 || profile.frames[stack.frame].module != binary) continue;
      in_frame[stack.frame] += counts[id];
      if (stack.callers == no_id || profile.stacks[stack.callers].method == Method::frame_pointer) continue;
      const Frame& caller = profile.frames[profile.stacks[stack.callers].frame];
      if (caller.module == binary && has_site(profile, caller)) {
        const LocationId callee = outermost_location(profile, profile.frames[stack.frame].location);
        under_call[{profile.locations[callee].function, caller.location}] += counts[id];
      }
    }
    for (size_t id = 0; id < in_frame.size(); ++id) {
      const uint64_t samples = std::llround(in_frame[id]);
      if (samples == 0) continue;
      if (Line* line = add_to_totals(profile.frames[id].location, samples)) line->samples += samples;
    }
    for (const auto& [symbol, body] : functions_) measured_[symbol] = {body.total, estimate_entries(body)};
    for (const auto& [call, samples] : under_call) add_calls(call.first, call.second, std::llround(samples));
  }

  void print(std::FILE* out) const {
    for (const auto& [symbol, body] : functions_) {
      const auto measured = measured_.find(symbol);
      put(out,
          fmt::format("{}:{}:{}\n", symbol, body.total, measured != measured_.end() ? measured->second.entries : 0));
      print_body(body, 1, out);
    }
  }

 private:
  struct Measured {
    uint64_t samples = 0;
    uint64_t entries = 0;
  };

  Site site_of(const SourceLocation& location) const {
    return {(location.line - profile_.functions[location.function].line) & 0xffff,
            base_discriminator(location.discriminator)};
  }

  // Counts in the body that holds a location and in those around it.
  Body& add_to_bodies(const SourceLocation& location, uint64_t count) {
    const std::string symbol = symbol_of(profile_.functions[location.function]);
    const SourceLocation* call = location.inlined_at != no_id ? &profile_.locations[location.inlined_at] : nullptr;
    Body& body = call != nullptr ? add_to_bodies(*call, count).inlined[{site_of(*call), symbol}] : functions_[symbol];
    body.total += count;
    return body;
  }

  // Returns the location's line, if it has one.
  Line* add_to_totals(LocationId id, uint64_t count) {
    const SourceLocation& location = profile_.locations[id];
    Body& body = add_to_bodies(location, count);
    return location.line != 0 ? &body.lines[site_of(location)] : nullptr;
  }

  // A call takes no time to speak of, and without a count would seem cold. So a function's entries are shared among
  // its callers as its samples are.
  void add_calls(FunctionId callee, LocationId call, uint64_t samples) {
    const std::string symbol = symbol_of(profile_.functions[callee]);
    const Measured& whole = measured_[symbol];
    if (whole.samples == 0) return;
    const auto calls = static_cast<uint64_t>(__uint128_t{whole.entries} * samples / whole.samples);
    if (calls == 0) return;
    if (Line* line = add_to_totals(call, 0)) line->calls[symbol] += calls;
  }

  const Profile& profile_;
  std::map<std::string, Body> functions_;
  std::map<std::string, Measured> measured_;  // before any calls were estimated
};

// Whether samples fall where code runs, and not where it allocates, waits, wakes others, crashes or is probed.
bool measures_execution(const Run& run) {
  const Event& event = run.main_event();
  if (event.kind != Event::Kind::other) return event.kind == Event::Kind::cpu_time;
  return event.unit == Unit::count && !event.is_crash() && run.engine != "heap";
}

}  // namespace

void print_llvm_sample(const Profile& profile, std::FILE* out, const Options& options) {
  if (!measures_execution(profile.run)) {
    throw Failure("llvm-sample needs samples of CPU time or of a counter, not of {}; use plain 'unspool record'",
                  printable(profile.run.main_event().name));
  }
  const std::vector<double> counts = count_samples_in_lines(profile);
  SampleProfile(profile, counts, choose_binary(profile, counts, options.binary)).print(out);
}

}  // namespace unspool::report
