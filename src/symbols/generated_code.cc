#include "symbols/generated_code.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "profile/builder.h"
#include "support/clock.h"
#include "support/untrusted_path.h"
#include "symbols/jit_timeline.h"

namespace unspool::symbols {
namespace {

using profile::no_id;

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

}  // namespace

GeneratedCode::GeneratedCode() : is_live_(true), root_(hold("/")), start_unix_ns_(now_ns(CLOCK_REALTIME)) {}

GeneratedCode::GeneratedCode(std::string root) : is_live_(false), root_(hold(root.append("/"))) {}

void GeneratedCode::watch(std::span<const binary::Origin> origins) {
  for (profile::ModuleId id = 0; id < origins.size(); ++id) {
    if (origins[id].generator == 0) continue;
    if (!sources_.contains(id)) sources_.emplace(id, describe(origins[id].generator));
    open_files(origins[id], sources_[id]);
  }
}

// A process that has gone is taken to have been one like us.
GeneratedCode::Source GeneratedCode::describe(pid_t pid) const {
  const std::optional<target::ProcessFacts> facts = is_live_ ? target::read_process_facts(pid) : std::nullopt;
  if (!facts) return {{pid, geteuid(), start_unix_ns_}};
  return {*facts, facts->shares_our_mounts ? Descriptor() : hold(fmt::format("/proc/{}/root", pid))};
}

void GeneratedCode::open_files(const binary::Origin& origin, Source& source) const {
  const Descriptor& root = source.root ? source.root : root_;
  if (!source.jitdump && !origin.jitdump.empty()) source.jitdump = open_without_links(root, origin.jitdump);
  if (source.perf_map) return;
  // Anyone can write to /tmp, and the maps of earlier processes with the same id stay there.
  Descriptor map = open_without_links(root, fmt::format("/tmp/perf-{}.map", source.process.own_pid));
  struct stat status = {};
  if (!map || fstat(map.get(), &status) != 0 || (status.st_uid != source.process.user && status.st_uid != 0)) return;
  if (status.st_mtim.tv_sec * second + status.st_mtim.tv_nsec + second / 10 < source.process.start_unix_ns) return;
  source.perf_map = std::move(map);
}

void GeneratedCode::name_frames(profile::Profile& profile, std::span<const binary::Origin> origins,
                                std::optional<uint64_t> start_ns, const Warn& warn) {
  watch(origins);
  std::erase_if(sources_, [](const auto& entry) { return !entry.second.jitdump && !entry.second.perf_map; });
  if (sources_.empty()) return;
  const std::vector<TimeSpan> times = times_by_frame(profile);
  std::map<profile::ModuleId, std::vector<profile::FrameId>> frames;
  for (profile::FrameId id = 0; id < profile.frames.size(); ++id) {
    if (sources_.contains(profile.frames[id].module)) frames[profile.frames[id].module].push_back(id);
  }
  profile::Builder builder(std::move(profile));
  for (auto& [module, source] : sources_) {
    const std::unique_ptr<FileBytes> dump = FileBytes::load(std::move(source.jitdump));
    const std::unique_ptr<FileBytes> map = FileBytes::load(std::move(source.perf_map));
    std::optional<std::vector<GeneratedFunction>> functions = dump ? parse_jitdump(dump->bytes()) : std::nullopt;
    if (!functions && dump && !map) {
      warn(fmt::format("Generated code has no names: {} is damaged, or still empty.", origins[module].jitdump));
    }
    if (!functions && map)
      functions = parse_perf_map({reinterpret_cast<const char*>(map->bytes().data), map->bytes().size});
    if (!functions) continue;

    std::vector<Sighting> sightings;
    for (const profile::FrameId frame : frames[module]) {
      Sighting& sighting = sightings.emplace_back(Sighting{builder.profile().frames[frame].offset});
      if (!start_ns) continue;
      const uint64_t start = *start_ns + origins[module].clock_offset_ns;
      sighting = {sighting.address, start + times[frame].first_ns, start + times[frame].last_ns};
    }
    const std::vector<std::string> names = name_sightings(*functions, sightings);
    for (size_t i = 0; i < names.size(); ++i) {
      if (!names[i].empty()) builder.profile().frames[frames[module][i]].function = builder.function(module, names[i]);
    }
  }
  profile = std::move(builder.profile());
}

}  // namespace unspool::symbols
