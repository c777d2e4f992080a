// speedscope's own format, with one "sampled" profile for each thread or group.

#include <fmt/format.h>

#include <algorithm>

#include "profile/query/declarations.h"
#include "report/exports/samples.h"
#include "report/formats.h"
#include "support/json_writer.h"

namespace unspool::report {
namespace {

// The format spells out every sample's whole stack. Beyond this many, that makes a file that no browser opens.
constexpr size_t most_samples_in_order = 250'000;

// Each track's samples in order of time, where equal neighbours are one.
std::vector<std::vector<MergedSample>> timelines(const Profile& profile, std::span<const ThreadId> tracks) {
  std::vector<std::vector<MergedSample>> threads;
  for (const std::vector<uint32_t>& ids : samples_by_track(profile, tracks)) {
    std::vector<MergedSample>& runs = threads.emplace_back();
    for (const uint32_t id : ids) {
      const Sample& sample = profile.samples[id];
      if (runs.empty() || runs.back().stack != sample.stack || runs.back().ending != sample.ending) {
        runs.push_back({sample.stack, sample.thread, sample.ending});
      }
      runs.back().weight += sample.weight;
    }
  }
  return threads;
}

std::vector<std::vector<MergedSample>> totals(const Profile& profile, std::span<const ThreadId> tracks) {
  std::vector<std::vector<MergedSample>> threads(profile.threads.size());
  for (const MergedSample& sample : merge_samples(profile, profile.samples))
    threads[tracks[sample.thread]].push_back(sample);
  return threads;
}

class SpeedscopeWriter {
 public:
  SpeedscopeWriter(const Profile& profile, std::FILE* out)
      : profile_(profile),
        names_(profile),
        json_(out),
        is_in_order_(profile.samples.size() <= most_samples_in_order),
        frame_texts_(profile.frames.size()) {}

  void write() {
    const std::vector<ThreadId> tracks = find_tracks(profile_, names_);
    std::vector<std::vector<MergedSample>> threads =
        is_in_order_ ? timelines(profile_, tracks) : totals(profile_, tracks);
    std::erase_if(threads, [](const auto& samples) { return samples.empty(); });
    json_.value([&] {
      json_.fields("$schema", "https://www.speedscope.app/file-format-schema.json", "exporter", "unspool");
      json_.fields("name", profile_.run.target);
      json_.array("profiles", threads, [&](const auto& samples) { json_.value([&] { write_thread(samples); }); });
      json_.fields("activeProfileIndex", std::ranges::max_element(threads, {}, weight_of) - threads.begin());
      json_.fields("shared", [&] { write_frames(); });
    });
  }

 private:
  static uint64_t weight_of(const std::vector<MergedSample>& samples) {
    uint64_t weight = 0;
    for (const MergedSample& sample : samples) weight += sample.weight;
    return weight;
  }

  void write_thread(const std::vector<MergedSample>& samples) {
    const ThreadId id = samples.front().thread;
    const Unit unit = profile_.run.main_event().unit;
    std::string name(name_of_track(profile_, names_, id));
    if (profile_.grouped_by.empty())
      name += fmt::format(" (pid {}, tid {})", profile_.threads[id].pid, profile_.threads[id].tid);
    json_.fields("type", "sampled", "name", name + (is_in_order_ ? "" : ", not in order of time"));
    json_.fields("unit", unit == Unit::count ? "none" : name_of(unit));
    json_.fields("startValue", 0, "endValue", weight_of(samples));
    json_.array("samples", samples, [&](const MergedSample& sample) { return RawJson{stack_text(sample)}; });
    json_.array("weights", samples, &MergedSample::weight);
  }

  // Lasts until the next call.
  std::string_view stack_text(const MergedSample& sample) {
    for (StackId stack = sample.stack; stack != no_id; stack = profile_.stacks[stack].callers) {
      path_.push_back(profile_.stacks[stack].frame);
    }
    text_.assign(1, '[');
    if (sample.ending != Ending::complete) text_ += fmt::format("{},", names_.of_ending(sample.ending));
    for (; !path_.empty(); path_.pop_back()) {
      std::string& text = frame_texts_[path_.back()];
      if (text.empty()) text = fmt::format("{},", fmt::join(names_.of_frame(path_.back()), ","));
      text_ += text;
    }
    if (text_.ends_with(',')) text_.pop_back();
    return text_ += ']';
  }

  void write_frames() {
    const std::vector<Declaration> declarations = find_declarations(profile_, names_);
    json_.array("frames", names_.all(), [&](const FrameName& name) {
      const Declaration& declared = declarations[&name - names_.all().data()];
      json_.value([&] {
        json_.fields("name", name.text);
        if (declared.file != no_id) json_.fields("file", profile_.files[declared.file]);
        if (declared.file != no_id && declared.line != 0) json_.fields("line", declared.line);
        if (declared.file == no_id && name.module != no_id) json_.fields("file", profile_.modules[name.module].path);
      });
    });
  }

  const Profile& profile_;
  FrameNames names_;
  JsonWriter json_;
  bool is_in_order_;
  std::vector<std::string> frame_texts_;  // by frame: the ids of its names, as "1,2,"
  std::vector<FrameId> path_;
  std::string text_;
};

}  // namespace

void print_speedscope(const Profile& profile, std::FILE* out) {
  SpeedscopeWriter(profile, out).write();
  put(out, "\n");
}

}  // namespace unspool::report
