#include "collect/generated_code.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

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

// Gives each sample that passes through one of the `reused` frames the frames that held at its time.
void split_generations(profile::Builder& builder, std::span<const GeneratedFunction> functions,
                       const std::vector<bool>& reused, uint64_t start_ns) {
  profile::Profile& profile = builder.profile();
  std::vector<bool> is_affected;  // by stack
  const auto affects = [&](StackId stack) { return stack != no_id && is_affected[stack]; };
  for (const profile::Stack& stack : profile.stacks)
    is_affected.push_back(reused[stack.frame] || affects(stack.callers));

  std::vector<Sighting> sightings;
  for (const profile::Sample& sample : profile.samples) {
    for (StackId id = sample.stack; affects(id); id = profile.stacks[id].callers) {
      const FrameId frame = profile.stacks[id].frame;
      if (reused[frame])
        sightings.push_back({profile.frames[frame].offset, start_ns + sample.time_ns, start_ns + sample.time_ns});
    }
  }
  const std::vector<Candidates> candidates = find_candidates(functions, sightings);

  std::map<std::pair<FrameId, Candidates>, FrameId> generations;
  const auto generation_of = [&](FrameId id, Candidates held) {
    const auto [entry, is_new] = generations.try_emplace({id, held});
    if (!is_new) return entry->second;
    const profile::Frame frame = profile.frames[id];
    const profile::FunctionId function = builder.function(frame.module, name_candidates(functions, frame.offset, held));
    entry->second = builder.frame(frame.module, frame.offset, function + 1);
    profile.frames[entry->second].function = function;
    return entry->second;
  };

  auto next = candidates.begin();
  std::vector<profile::Stack> path;
  for (profile::Sample& sample : profile.samples) {
    for (; affects(sample.stack); sample.stack = path.back().callers) {
      profile::Stack& stack = path.emplace_back(profile.stacks[sample.stack]);
      if (reused[stack.frame]) stack.frame = generation_of(stack.frame, *next++);
    }
    for (; !path.empty(); path.pop_back()) {
      path.back().callers = sample.stack;
      sample.stack = builder.stack(path.back());
    }
  }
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

void name_registered(profile::Builder& builder, std::span<const FrameId> frames,
                     const binary::RegisteredFunctions& registered, std::span<const TimeSpan> times,
                     std::optional<uint64_t> start_ns) {
  std::deque<std::string> names;
  std::vector<GeneratedFunction> functions;
  for (const auto& [start, size, symbol, earliest_ns, latest_ns] : registered)
    functions.push_back({start, size, names.emplace_back(binary::readable_name(symbol)), earliest_ns, latest_ns});
  name_module(builder, frames, functions, times, start_ns);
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
    const bool has_jitdump = files.has_jitdump();
    if (origins[module].registered)
      name_registered(builder, frames[module], *origins[module].registered, times, start_ns);
    if (const auto functions = files.read(origins[module].clock_offset_ns)) {
      name_module(builder, frames[module], *functions, times, start_ns);
    } else if (has_jitdump) {
      warn(fmt::format("Generated code has no names: {} is damaged, or still empty.", origins[module].jitdump));
    }
  }
  files_.clear();
  profile = std::move(builder.profile());
}

}  // namespace unspool::collect
