#include "store/fleet/totals.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "store/codes.h"
#include "store/fleet/keys.h"
#include "store/fleet/row_binary.h"
#include "support/clock.h"
#include "support/text.h"

namespace unspool::store {
namespace {

using profile::no_id;

// Agents of the first release know a build by its id alone, and later ones by its file's name too. So two keys can
// be one module.
void add_stacks(Totals& totals, profile::Builder& builder) {
  std::unordered_map<uint64_t, profile::ModuleId> modules;
  std::map<std::pair<std::string_view, std::string_view>, profile::ModuleId> by_name;
  for (const ModuleRow& row : totals.modules) {
    const auto [entry, is_new] =
        by_name.try_emplace({row.build_id, row.build_id.empty() ? row.path : base_name(row.path)});
    if (is_new) entry->second = builder.module(module_of(row));
    modules[row.key] = entry->second;
  }
  const auto module = [&](uint64_t key) {
    const auto [entry, is_new] = modules.try_emplace(key);
    if (is_new) entry->second = builder.module({profile::ModuleKind::anonymous, "[unknown]"});
    return entry->second;
  };
  std::vector<profile::FrameId> frames;
  for (const StackTree::Frame& frame : totals.stacks.frames())
    frames.push_back(builder.frame(module(frame.module), frame.offset));
  std::ranges::sort(totals.frames, {}, &FrameRow::level);
  for (const FrameRow& row : totals.frames) add_frame(row, module(row.module), builder);
  for (profile::Stack& stack : builder.profile().stacks = totals.stacks.take_stacks())
    stack.frame = frames[stack.frame];
}

// Agents may sample at different rates, so each count weighs its own agent's period. A large fleet uses more CPU time
// in a week than the 292 years that fit in nanoseconds. Gives the nanoseconds in a unit of weight.
uint64_t add_events(Counts& counts, profile::Run& run) {
  constexpr uint64_t microsecond = 1000;
  std::array<std::set<uint32_t>, 2> rates;  // of CPU time and of waits
  __uint128_t total_ns = 0;
  for (const auto& [place, slot] : counts.slots()) {
    const Series& series = place.second;
    require_well_formed(series.frequency_hz > 0 && series.frequency_hz <= second / microsecond, "sample");
    rates[series.is_wait ? 1 : 0].insert(series.frequency_hz);
    for (const Counts::Cell& cell : slot.cells) total_ns += __uint128_t{cell.count} * (second / series.frequency_hz);
  }
  const uint64_t unit_ns = total_ns <= INT64_MAX ? 1 : microsecond;
  require_well_formed(total_ns / unit_ns <= INT64_MAX, "sample");

  const auto rate = [&](size_t event) { return rates[event].size() == 1 ? *rates[event].begin() : 0; };
  run.events = {profile::Event::cpu_time("cpu-clock", rate(0))};
  if (!rates[1].empty()) run.events.push_back(profile::Event::off_cpu(rate(1)));
  if (unit_ns == 1) return unit_ns;
  for (profile::Event& event : run.events)
    event = {.name = event.name, .period = event.period / unit_ns, .frequency_hz = event.frequency_hz};
  run.notes.emplace_back("This is over 292 years of time, so weights are counts of microseconds.");
  return unit_ns;
}

// Samples are in the order of their stacks, so that reports meet those in the order of their memory.
void add_samples(Totals& totals, const std::string& by, profile::Builder& builder) {
  profile::Profile& profile = builder.profile();
  const uint64_t unit_ns = add_events(totals.counts, profile.run);
  const std::vector<StackTree::Entry> entries = totals.stacks.find(totals.counts.keys());

  std::vector<uint32_t> places(entries.size());  // by key: how many samples it has, and then where its next one goes
  for (const auto& [place, slot] : totals.counts.slots()) {
    for (const Counts::Cell& cell : slot.cells) ++places[cell.stack];
  }
  std::vector<uint64_t> order(entries.size());
  for (uint32_t key = 0; key < order.size(); ++key) order[key] = uint64_t{entries[key].stack} << 32 | key;
  std::ranges::sort(order);
  uint32_t total = 0;
  for (const uint64_t word : order) total += std::exchange(places[static_cast<uint32_t>(word)], total);
  profile.samples.resize(total);

  for (auto& [place, slot] : totals.counts.slots()) {
    const auto& [time, series] = place;
    profile::Sample sample = {.time_ns = (time * second) - profile.run.start_unix_ns,
                              .thread = builder.thread({.name = series.executable}),
                              .event = series.is_wait ? profile::EventId{1} : profile::EventId{0}};
    if (series.group) {
      sample.label_count = 1;
      sample.first_label = static_cast<uint32_t>(profile.labels.size());
      profile.labels.push_back(builder.label(by, *series.group));
    }
    const uint64_t period = second / series.frequency_hz / unit_ns;
    for (const auto& [key, count] : std::exchange(slot.cells, {})) {
      sample.stack = entries[key].stack;
      sample.ending = entries[key].ending;
      sample.count = count;
      sample.weight = count * period;
      profile.samples[places[key]++] = sample;
    }
  }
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

// The first release kept one path for a build, from any host. Such a program gets the file name that it had in these
// samples.
void name_programs(profile::Profile& profile, const std::vector<ModuleRow>& modules) {
  std::set<std::string_view> known_by_id;
  for (const ModuleRow& row : modules) {
    if (row.key == key_of(row.build_id)) known_by_id.insert(row.build_id);
  }
  if (known_by_id.empty()) return;
  const auto is_program = [](std::string_view name) {
    return !name.empty() && !name.starts_with('[') && name.find(".so") == std::string_view::npos;
  };
  for (auto& [id, names] : find_starters(profile)) {
    profile::Module& module = profile.modules[id];
    std::erase_if(names, [&](std::string_view name) { return !is_program(name); });
    if (names.empty() || !is_program(base_name(module.path)) || !known_by_id.contains(module.build_id)) continue;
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

profile::Profile make_profile(Totals totals, const Query& query) {
  profile::Builder builder;
  profile::Run& run = builder.profile().run = {.engine = engine_name};
  totals.counts.merge();
  // The window that is open now is in no store yet.
  const uint64_t closed = (now_ns(CLOCK_REALTIME) / second) - (2 * uint64_t{totals.counts.bin_seconds()});
  const bool has_range = query.from != 0 || query.to != UINT32_MAX;
  set_coverage(run, totals.counts, totals.watches, query.from,
               has_range ? static_cast<uint32_t>(std::min<uint64_t>(query.to, closed)) : 0);
  if (run.coverage.value().hosts == 1) run.agent_labels["host"] = totals.watches.all.front().host;
  for (const auto& [key, values] : query.where) {
    if (values.size() == 1 && !is_of_process(key)) run.agent_labels[key] = values[0];
  }
  add_stacks(totals, builder);
  add_samples(totals, query.by, builder);
  name_programs(builder.profile(), totals.modules);
  return std::move(builder.profile());
}

}  // namespace unspool::store
