#include "store/fleet/totals.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "store/codes.h"
#include "store/fleet/row_binary.h"
#include "support/clock.h"
#include "support/text.h"

namespace unspool::store {
namespace {

using profile::no_id;

void add_stacks(Totals& totals, profile::Builder& builder) {
  std::unordered_map<uint64_t, profile::ModuleId> modules;
  for (const ModuleRow& row : totals.modules) modules[row.key] = builder.module(module_of(row));
  const auto module = [&](uint64_t key) {
    const auto [entry, is_new] = modules.try_emplace(key);
    if (is_new) entry->second = builder.module({profile::ModuleKind::anonymous, "[unknown]"});
    return entry->second;
  };
  // The tree's frames go first, so that they keep their ids.
  for (const StackTree::Frame& frame : totals.stacks.frames()) builder.frame(module(frame.module), frame.offset);
  for (const FrameRow& row : totals.frames) add_frame(row, module(row.module), builder);
  builder.profile().stacks = totals.stacks.take_stacks();
}

// Agents may sample at different rates, so each count weighs its own agent's period. A large fleet uses more CPU time
// in a week than the 292 years that fit in nanoseconds.
void add_samples(Totals& totals, profile::Builder& builder) {
  constexpr uint64_t microsecond = 1000;
  std::set<uint32_t> rates;
  __uint128_t total_ns = 0;
  for (const StackTotal& total : totals.counts) {
    require_well_formed(total.frequency_hz > 0 && total.frequency_hz <= second / microsecond, "sample");
    rates.insert(total.frequency_hz);
    total_ns += __uint128_t{total.count} * (second / total.frequency_hz);
  }
  const uint64_t unit_ns = total_ns <= INT64_MAX ? 1 : microsecond;
  require_well_formed(total_ns / unit_ns <= INT64_MAX, "sample");

  profile::Run& run = builder.profile().run;
  profile::Event& event = run.events[0] = profile::Event::cpu_time("cpu-clock", rates.size() == 1 ? *rates.begin() : 0);
  if (unit_ns != 1) {
    event = {.name = event.name, .period = event.period / unit_ns, .frequency_hz = event.frequency_hz};
    run.notes.emplace_back("This is over 292 years of CPU time, so weights are counts of microseconds.");
  }

  std::vector<profile::Sample>& samples = builder.profile().samples;
  samples.reserve(totals.counts.size());
  for (const auto& [executable, frequency_hz, key, count] : totals.counts) {
    const StackTree::Entry entry = totals.stacks.find(key);
    samples.push_back({.thread = builder.thread({.name = executable}),
                       .stack = entry.stack,
                       .ending = entry.ending,
                       .count = count,
                       .weight = count * (second / frequency_hz / unit_ns)});
  }
  // Reports then meet the stacks in the order of their memory.
  std::ranges::sort(samples, {}, &profile::Sample::stack);
}

// By module, the executables whose complete stacks start in it.
std::map<profile::ModuleId, std::set<std::string_view>> find_starters(const profile::Profile& profile) {
  std::vector<profile::ModuleId> outermost;
  outermost.reserve(profile.stacks.size());
  for (const profile::Stack& stack : profile.stacks) {
    outermost.push_back(stack.callers == no_id ? profile.frames[stack.frame].module : outermost[stack.callers]);
  }
  std::map<profile::ModuleId, std::set<std::string_view>> starters;
  for (const profile::Sample& sample : profile.samples) {
    if (sample.stack == no_id || sample.ending != Ending::complete) continue;
    starters[outermost[sample.stack]].insert(profile.threads[sample.thread].name);
  }
  return starters;
}

// A store keeps one path for a build, from any host. A program gets the file name that it had in these samples.
void name_programs(profile::Profile& profile) {
  const auto is_program = [](std::string_view name) {
    return !name.empty() && !name.starts_with('[') && name.find(".so") == std::string_view::npos;
  };
  for (auto& [id, names] : find_starters(profile)) {
    profile::Module& module = profile.modules[id];
    std::erase_if(names, [&](std::string_view name) { return !is_program(name); });
    if (names.empty() || !is_program(base_name(module.path))) continue;
    if (base_name(module.path) != *names.begin()) module.path = *names.begin();
    if (names.size() == 1) continue;
    profile.run.notes.push_back(fmt::format("The programs {} are one build, whose module is called {}.",
                                            fmt::join(names, ", "), *names.begin()));
  }
}

}  // namespace

profile::Module module_of(const ModuleRow& row) {
  require_well_formed(
      row.kind < module_kinds.size() && have_size(row.segment_offsets.size(), row.segment_sizes, row.segment_addresses),
      "module");
  profile::Module module = {static_cast<profile::ModuleKind>(row.kind), row.path, row.build_id};
  for (size_t i = 0; i < row.segment_offsets.size(); ++i) {
    module.segments.push_back({row.segment_offsets[i], row.segment_sizes[i], row.segment_addresses[i]});
  }
  return module;
}

ModuleRow row_of(const profile::Module& module, uint64_t key) {
  ModuleRow row = {key, static_cast<uint8_t>(module.kind), module.path, module.build_id};
  for (const auto& [offset, size, address] : module.segments) {
    row.segment_offsets.push_back(offset);
    row.segment_sizes.push_back(size);
    row.segment_addresses.push_back(address);
  }
  return row;
}

profile::FrameId add_frame(const FrameRow& row, profile::ModuleId module, profile::Builder& builder) {
  const size_t depth = row.functions.size();
  require_well_formed(
      depth <= profile::deepest_inlining + 1 && have_size(depth, row.symbols, row.files, row.lines, row.discriminators,
                                                          row.declaration_files, row.declaration_lines),
      "frame");
  const profile::FrameId id = builder.frame(module, row.offset);
  profile::Frame& frame = builder.profile().frames[id];
  frame.function = frame.location = no_id;
  const auto file = [&](const std::string& path) { return path.empty() ? no_id : builder.file(path); };
  const bool has_location =
      depth > 1 || (depth == 1 && (!row.files[0].empty() || !row.symbols[0].empty() || row.lines[0] != 0));
  for (size_t i = 0; i < depth; ++i) {
    const profile::FunctionId function = builder.function(
        {module, row.functions[i], row.symbols[i], file(row.declaration_files[i]), row.declaration_lines[i]});
    if (i == 0) frame.function = function;
    if (has_location)
      frame.location =
          builder.location({function, file(row.files[i]), row.lines[i], row.discriminators[i], frame.location});
  }
  return id;
}

FrameRow row_of(const profile::Frame& frame, const profile::Profile& profile, uint64_t module_key, Level level) {
  std::vector<profile::SourceLocation> locations;
  for (profile::LocationId id = frame.location; id != no_id; id = locations.back().inlined_at)
    locations.push_back(profile.locations[id]);
  if (locations.empty() && frame.function != no_id) locations.push_back({frame.function});
  std::ranges::reverse(locations);
  FrameRow row = {module_key, frame.offset, level};
  const auto path = [&](profile::FileId file) { return file == no_id ? std::string() : profile.files[file]; };
  for (const profile::SourceLocation& location : locations) {
    const profile::Function& function = profile.functions[location.function];
    row.functions.push_back(function.name);
    row.symbols.push_back(function.symbol);
    row.files.push_back(path(location.file));
    row.lines.push_back(location.line);
    row.discriminators.push_back(location.discriminator);
    row.declaration_files.push_back(path(function.file));
    row.declaration_lines.push_back(function.line);
  }
  return row;
}

profile::Profile make_profile(Totals totals) {
  profile::Builder builder;
  builder.profile().run = {.engine = engine_name,
                           .start_unix_ns = totals.first * second,
                           .duration_ns = (std::max(totals.last, totals.first) - totals.first) * second,
                           .lost = totals.lost};
  add_stacks(totals, builder);
  add_samples(totals, builder);
  name_programs(builder.profile());
  return std::move(builder.profile());
}

}  // namespace unspool::store
