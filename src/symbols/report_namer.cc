#include "symbols/report_namer.h"

#include <fmt/core.h>

#include <algorithm>

#include "binary/demangle.h"
#include "profile/builder.h"
#include "support/text.h"

namespace unspool::symbols {
namespace {

using profile::no_id;

constexpr size_t most_builds = 1024;  // each may cost a request to debuginfod
constexpr size_t most_remembered_frames = 100'000;
constexpr size_t most_unidentified_frames = 1024;  // that are warned of

std::vector<std::string> list_calls(const profile::Profile& profile, const profile::Frame& frame) {
  std::vector<std::string> texts;
  for (profile::LocationId id = frame.location; id != no_id; id = profile.locations[id].inlined_at) {
    const profile::SourceLocation& location = profile.locations[id];
    std::string text = profile.functions[location.function].name;
    if (location.file != no_id) text += " at " + profile.files[location.file];
    if (location.file != no_id && location.line != 0) text += fmt::format(":{}", location.line);
    texts.push_back(printable(text) + (location.inlined_at != no_id ? " [inlined]" : ""));
  }
  if (!texts.empty() || frame.function == no_id) return texts;
  const std::string& name = profile.functions[frame.function].name;
  const bool is_nameless = name.starts_with(fmt::format("{}+0x", base_name(profile.modules[frame.module].path)));
  if (!is_nameless) texts.push_back(printable(name));
  return texts;
}

}  // namespace

void ReportNamer::name(std::string_view lines, const Write& write) {
  std::vector<std::pair<std::string_view, size_t>> with_frames;  // and how many
  std::vector<ReportedFrame> frames;
  for (std::string_view rest = lines; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    if (line.size() > longest_report_line) warn_of_long_line();
    const std::vector<ReportedFrame> found = find_reported_frames(line);
    if (!found.empty()) with_frames.emplace_back(line, found.size());
    frames.insert(frames.end(), found.begin(), found.end());
  }
  has_seen_frames_ |= !frames.empty();
  look_up(frames);

  std::span<const ReportedFrame> next = frames;
  const char* written = lines.begin();
  for (const auto& [line, count] : with_frames) {
    write({std::exchange(written, line.end()), line.begin()});
    write(annotate_line(line, next.first(count), std::bind_front(&ReportNamer::describe, this)));
    next = next.subspan(count);
  }
  write({written, lines.end()});
}

bool ReportNamer::is_sought(const ReportedFrame& frame) {
  if (frame.build_id.empty()) {
    if (++unidentified_frames_ <= most_unidentified_frames)
      finder_.warn(fmt::format("{} has no build id in the report, so no file is used for it.", frame.path));
    return false;
  }
  if (build_ids_.size() == most_builds && !build_ids_.contains(frame.build_id)) {
    finder_.warn(fmt::format("Only the files of the first {} build ids are sought.", most_builds));
    return false;
  }
  build_ids_.insert(frame.build_id);
  return !texts_.contains({frame.build_id, frame.address});
}

void ReportNamer::look_up(std::span<const ReportedFrame> frames) {
  if (texts_.size() > most_remembered_frames) texts_.clear();
  constexpr profile::Segment offsets_are_addresses = {0, UINT64_MAX, 0};
  profile::Builder builder;
  std::map<std::pair<std::string, std::string>, profile::ModuleId> modules;  // a build may be at several paths
  for (const ReportedFrame& frame : frames) {
    if (!is_sought(frame)) continue;
    const std::pair key(frame.build_id, frame.path);
    if (!modules.contains(key) && modules.size() == most_builds) continue;
    const auto [module, is_new] = modules.try_emplace(key);
    if (is_new)
      module->second = builder.module({profile::ModuleKind::file, frame.path, frame.build_id, {offsets_are_addresses}});
    builder.frame(module->second, frame.address);
  }
  if (modules.empty()) return;

  profile::Profile& profile = builder.profile();
  const std::vector<Found> found = symbolize(profile, {}, finder_);
  for (const profile::Frame& frame : profile.frames) {
    std::vector<std::string>& texts = texts_[{profile.modules[frame.module].build_id, frame.offset}];
    if (texts.empty()) texts = list_calls(profile, frame);
  }
  for (size_t id = 0; id < found.size(); ++id) {
    const profile::Module& module = profile.modules[id];
    if (found[id] == Found::nothing) {
      const binary::FoundFile file = finder_.find_binary({.path = module.path, .build_id = module.build_id});
      if (file.match == binary::Match::other_build)
        finder_.warn(fmt::format("{} is not used: it is of another build than the one in the report.", file.path));
    }
    on_module_(module, found[id]);
  }
}

std::vector<std::string> ReportNamer::describe(const ReportedFrame& frame) const {
  const auto known = texts_.find({frame.build_id, frame.address});
  std::vector<std::string> texts = known != texts_.end() ? known->second : std::vector<std::string>();
  if (texts.empty()) texts = {printable(binary::readable_name(frame.symbol))};
  if (texts.size() == 1 && texts[0] == printable(frame.symbol)) texts.clear();
  return texts;
}

}  // namespace unspool::symbols
