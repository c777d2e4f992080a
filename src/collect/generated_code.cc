#include "collect/generated_code.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <set>

#include "binary/demangle.h"
#include "support/clock.h"
#include "target/runtimes/jit/jit_timeline.h"

namespace unspool::collect {
namespace {

using profile::FrameId;
using profile::no_id;
using profile::StackId;
using target::jit::Candidates;
using target::jit::GeneratedFunction;
using target::jit::JitFiles;
using target::jit::Sighting;

struct TimeSpan {
  uint64_t first_ns = UINT64_MAX;
  uint64_t last_ns = 0;

  void include(const TimeSpan& other) {
    first_ns = std::min(first_ns, other.first_ns);
    last_ns = std::max(last_ns, other.last_ns);
  }
};

std::vector<TimeSpan> times_by_frame(const profile::Profile& profile) {
  std::vector<TimeSpan> by_stack(profile.stacks.size());
  std::vector<TimeSpan> by_frame(profile.frames.size());
  for (const profile::Sample& sample : profile.samples) {
    if (sample.stack != no_id) by_stack[sample.stack].include({sample.time_ns, sample.time_ns});
  }
  for (size_t id = by_stack.size(); id-- > 0;) {
    const profile::Stack& stack = profile.stacks[id];
    by_frame[stack.frame].include(by_stack[id]);
    if (stack.callers != no_id) by_stack[stack.callers].include(by_stack[id]);
  }
  return by_frame;
}

// Gives the samples, in place of each frame for which `is_wanted` holds, the frame with the name that held at their
// time. `affects` may rule out a stack with all its callers.
void give_generations(profile::Builder& builder, std::span<const GeneratedFunction> functions, auto&& samples,
                      uint64_t start_ns, const auto& is_wanted, const auto& affects) {
  profile::Profile& profile = builder.profile();
  std::vector<Sighting> sightings;
  for (const profile::Sample& sample : samples) {
    for (StackId id = sample.stack; affects(id); id = profile.stacks[id].callers) {
      const FrameId frame = profile.stacks[id].frame;
      if (is_wanted(frame))
        sightings.push_back({profile.frames[frame].offset, start_ns + sample.time_ns, start_ns + sample.time_ns});
    }
  }
  const std::vector<Candidates> candidates = find_candidates(functions, sightings);

  std::map<std::pair<FrameId, Candidates>, FrameId> generations;
  const auto generation_of = [&](FrameId id, Candidates held) {
    const auto [entry, is_new] = generations.try_emplace({id, held}, id);
    if (!is_new) return entry->second;
    const profile::Frame frame = profile.frames[id];
    const std::string name = name_candidates(functions, frame.offset, held);
    if (name.empty()) return id;
    const profile::FunctionId function = builder.function(frame.module, name);
    entry->second = builder.frame(frame.module, frame.offset, function + 1);
    profile.frames[entry->second].function = function;
    return entry->second;
  };

  auto next = candidates.begin();
  std::vector<profile::Stack> path;
  for (profile::Sample& sample : samples) {
    for (; affects(sample.stack); sample.stack = path.back().callers) {
      profile::Stack& stack = path.emplace_back(profile.stacks[sample.stack]);
      if (is_wanted(stack.frame)) stack.frame = generation_of(stack.frame, *next++);
    }
    for (; !path.empty(); path.pop_back()) {
      path.back().callers = sample.stack;
      sample.stack = builder.stack(path.back());
    }
  }
}

// Gives each sample that passes through one of the `reused` frames the frames that held at its time.
void split_generations(profile::Builder& builder, std::span<const GeneratedFunction> functions,
                       const std::vector<bool>& reused, uint64_t start_ns) {
  profile::Profile& profile = builder.profile();
  std::vector<bool> is_affected;  // by stack
  const auto affects = [&](StackId stack) { return stack != no_id && is_affected[stack]; };
  for (const profile::Stack& stack : profile.stacks)
    is_affected.push_back(reused[stack.frame] || affects(stack.callers));
  give_generations(builder, functions, profile.samples, start_ns, [&](FrameId id) { return reused[id]; }, affects);
}

void name_module(profile::Builder& builder, std::span<const FrameId> frames,
                 std::span<const GeneratedFunction> functions, std::span<const TimeSpan> times,
                 std::optional<uint64_t> start_ns) {
  profile::Profile& profile = builder.profile();
  std::vector<Sighting> sightings;
  for (const FrameId id : frames) {
    Sighting& sighting = sightings.emplace_back(Sighting{profile.frames[id].offset});
    if (start_ns && times[id].first_ns <= times[id].last_ns)
      sighting = {sighting.address, *start_ns + times[id].first_ns, *start_ns + times[id].last_ns};
  }
  const std::vector<Candidates> candidates = find_candidates(functions, sightings);
  std::vector<bool> reused;
  for (size_t i = 0; i < frames.size(); ++i) {
    profile::Frame& frame = profile.frames[frames[i]];
    const std::string name = name_candidates(functions, frame.offset, candidates[i]);
    if (!name.empty()) frame.function = builder.function(frame.module, name);
    if (name.empty() || name == name_candidates(functions, frame.offset, {candidates[i].first, candidates[i].first}))
      continue;
    reused.resize(profile.frames.size());
    reused[frames[i]] = true;
  }
  if (start_ns && !reused.empty()) split_generations(builder, functions, reused, *start_ns);
}

// Calls `name` with each list of the functions at these addresses: what the process has registered, and then what its
// files say, which so prevails. False if it has no file that can be read.
bool name_from_each_source(const binary::Origin& origin, JitFiles& files, std::vector<uint64_t> addresses,
                           const std::function<void(std::span<const GeneratedFunction>)>& name) {
  std::ranges::sort(addresses);
  if (origin.registered) {
    std::deque<std::string> names;
    std::vector<GeneratedFunction> functions;
    for (const auto& [start, size, symbol, earliest_ns, latest_ns] : *origin.registered) {
      if (target::jit::holds_any(start, size, addresses))
        functions.push_back({start, size, names.emplace_back(binary::readable_name(symbol)), earliest_ns, latest_ns});
    }
    if (!functions.empty()) name(functions);
  }
  const auto functions = files.read(origin.clock_offset_ns, addresses);
  if (functions && !functions->empty()) name(*functions);
  files.release();
  return functions.has_value();
}

// Calls `visit` with each frame of a stack that is in a process's generated code. They are all in one module.
void for_each_generated_frame(const profile::Profile& profile, std::span<const binary::Origin> origins, StackId stack,
                              const auto& visit) {
  for (; stack != no_id; stack = profile.stacks[stack].callers) {
    const profile::Frame& frame = profile.frames[profile.stacks[stack].frame];
    if (origins[frame.module].generator != 0) visit(frame);
  }
}

}  // namespace

GeneratedCode::GeneratedCode() : host_{hold("/"), true, now_ns(CLOCK_REALTIME)} {}

GeneratedCode::GeneratedCode(std::string root) : host_{hold(root.append("/"))} {}

void GeneratedCode::watch(std::span<const binary::Origin> origins) {
  for (profile::ModuleId id = 0; id < origins.size(); ++id) {
    if (origins[id].generator == 0) continue;
    files_.try_emplace(id, host_, origins[id].generator).first->second.poll(host_, origins[id].jitdump);
  }
}

void GeneratedCode::name_frames(profile::Profile& profile, std::span<const binary::Origin> origins,
                                std::optional<uint64_t> start_ns, const Warn& warn) {
  watch(origins);
  if (files_.empty()) return;
  const std::vector<TimeSpan> times = times_by_frame(profile);
  std::map<profile::ModuleId, std::vector<FrameId>> frames;
  for (FrameId id = 0; id < profile.frames.size(); ++id) {
    if (files_.contains(profile.frames[id].module)) frames[profile.frames[id].module].push_back(id);
  }

  profile::Builder builder(std::move(profile));
  for (auto& [module, files] : files_) {
    const std::vector<FrameId>& ids = frames[module];
    std::vector<uint64_t> addresses;
    addresses.reserve(ids.size());
    for (const FrameId id : ids) addresses.push_back(builder.profile().frames[id].offset);
    const auto name = [&](auto functions) { name_module(builder, ids, functions, times, start_ns); };
    if (!name_from_each_source(origins[module], files, std::move(addresses), name) && files.has_jitdump())
      warn(fmt::format("Generated code has no names: {} is damaged, or still empty.", origins[module].jitdump));
  }
  files_.clear();
  profile = std::move(builder.profile());
}

// A process that has gone before we look has only just run. An older map is that of another with its id.
JitFiles& ContinuousGeneratedCode::poll(profile::ModuleId module, const binary::Origin& origin) {
  host_.start_unix_ns = now_ns(CLOCK_REALTIME) - 2 * second;
  JitFiles& files = files_.try_emplace(module, host_, origin.generator).first->second;
  files.poll(host_, origin.jitdump);
  return files;
}

std::vector<bool> ContinuousGeneratedCode::watch(const profile::Profile& profile,
                                                 std::span<const binary::Origin> origins) {
  std::vector<bool> is_generated(profile.samples.size());
  if (std::ranges::none_of(origins, &binary::Origin::generator)) return is_generated;
  std::set<profile::ModuleId> modules;
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    for_each_generated_frame(profile, origins, profile.samples[i].stack, [&](const profile::Frame& frame) {
      is_generated[i] = true;
      modules.insert(frame.module);
    });
  }
  for (const profile::ModuleId module : modules) poll(module, origins[module]);
  return is_generated;
}

void ContinuousGeneratedCode::name_samples(profile::Builder& builder, std::span<const binary::Origin> origins,
                                           std::span<profile::Sample> samples, uint64_t start_ns) {
  struct Sightings {
    std::vector<std::reference_wrapper<profile::Sample>> samples;
    std::vector<uint64_t> addresses;
  };
  const profile::Profile& profile = builder.profile();
  std::map<profile::ModuleId, Sightings> by_module;
  for (profile::Sample& sample : samples) {
    for_each_generated_frame(profile, origins, sample.stack, [&](const profile::Frame& frame) {
      Sightings& seen = by_module[frame.module];
      if (seen.samples.empty() || &seen.samples.back().get() != &sample) seen.samples.emplace_back(sample);
      seen.addresses.push_back(frame.offset);
    });
  }
  for (auto& entry : by_module) {
    const profile::ModuleId module = entry.first;
    Sightings& seen = entry.second;
    const auto is_wanted = [&](FrameId id) { return profile.frames[id].module == module; };
    const auto name = [&](auto functions) {
      give_generations(builder, functions, seen.samples, start_ns, is_wanted, [](StackId id) { return id != no_id; });
    };
    name_from_each_source(origins[module], poll(module, origins[module]), std::move(seen.addresses), name);
  }
}

}  // namespace unspool::collect
