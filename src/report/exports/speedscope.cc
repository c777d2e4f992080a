// speedscope's own format, with one "sampled" profile for each thread. A frame is a name.

#include <fmt/core.h>

#include <algorithm>

#include "profile/query/declarations.h"
#include "report/exports/exports.h"
#include "report/exports/json.h"
#include "report/exports/json_stream.h"
#include "report/exports/samples.h"

namespace unspool::report {
namespace {

using profile::no_id;

// The format spells out every sample's whole stack. Beyond this many, that makes a file that no browser opens.
constexpr size_t most_samples_in_order = 250'000;

// Each thread's samples in order of time, where equal neighbours are one.
std::vector<std::vector<MergedSample>> timelines(const profile::Profile& profile) {
  std::vector<std::vector<MergedSample>> threads;
  for (const std::vector<uint32_t>& ids : samples_by_thread(profile)) {
    std::vector<MergedSample>& runs = threads.emplace_back();
    for (const uint32_t id : ids) {
      const profile::Sample& sample = profile.samples[id];
      if (runs.empty() || runs.back().stack != sample.stack || runs.back().ending != sample.ending) {
        runs.push_back({sample.stack, sample.thread, sample.ending});
      }
      runs.back().count += sample.count;
    }
  }
  return threads;
}

std::vector<std::vector<MergedSample>> totals(const profile::Profile& profile) {
  std::vector<std::vector<MergedSample>> threads(profile.threads.size());
  for (const MergedSample& sample : merge_samples(profile.samples)) threads[sample.thread].push_back(sample);
  return threads;
}

class SpeedscopeWriter {
 public:
  SpeedscopeWriter(const profile::Profile& profile, std::FILE* out)
      : profile_(profile),
        names_(profile),
        json_(out),
        is_in_order_(profile.samples.size() <= most_samples_in_order),
        frame_texts_(profile.frames.size()) {}

  void write() {
    json_ << R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"unspool","name":)"
          << json_string(profile_.run.target) << R"(,"profiles":[)";
    std::vector<uint64_t> weights;
    for (const std::vector<MergedSample>& samples : is_in_order_ ? timelines(profile_) : totals(profile_)) {
      if (samples.empty()) continue;
      json_ << (weights.empty() ? "\n" : ",\n");
      weights.push_back(write_thread(samples));
    }
    json_ << R"(],"activeProfileIndex":)" << std::ranges::max_element(weights) - weights.begin() << ",\n\"shared\":{";
    write_frames();
    json_ << "}}\n";
  }

 private:
  // Returns its whole weight.
  uint64_t write_thread(const std::vector<MergedSample>& samples) {
    const profile::ThreadId id = samples.front().thread;
    const std::string name =
        fmt::format("{} (pid {}, tid {}){}", names_[names_.of_thread(id)].text, profile_.threads[id].pid,
                    profile_.threads[id].tid, is_in_order_ ? "" : ", not in order of time");
    const uint64_t period = period_ns(profile_.run);
    const auto weight = [&](const MergedSample& sample) { return sample.count * std::max<uint64_t>(period, 1); };
    uint64_t total = 0;
    for (const MergedSample& sample : samples) total += weight(sample);

    json_ << R"({"type":"sampled","name":)" << json_string(name) << R"(,"unit":")"
          << (period != 0 ? "nanoseconds" : "none") << R"(","startValue":0,"endValue":)" << total << ",";
    json_.array("samples", samples, [&](const MergedSample& sample) { return stack_text(sample); }) << ",";
    json_.array("weights", samples, weight) << "}";
    return total;
  }

  // Lasts until the next call.
  std::string_view stack_text(const MergedSample& sample) {
    for (profile::StackId stack = sample.stack; stack != no_id; stack = profile_.stacks[stack].callers) {
      path_.push_back(profile_.stacks[stack].frame);
    }
    text_ = "[";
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
    const std::vector<profile::Declaration> declarations = profile::find_declarations(profile_, names_);
    json_.array("frames", names_.all(), [&](const profile::FrameName& name) {
      std::string frame = R"({"name":)" + json_string(name.text);
      if (const auto [file, line] = declarations[&name - names_.all().data()]; file != no_id) {
        frame += R"(,"file":)" + json_string(profile_.files[file]);
        if (line != 0) frame += fmt::format(R"(,"line":{})", line);
      } else if (name.module != no_id) {
        frame += R"(,"file":)" + json_string(profile_.modules[name.module].path);
      }
      return frame += '}';
    });
  }

  const profile::Profile& profile_;
  profile::FrameNames names_;
  JsonStream json_;
  bool is_in_order_;
  std::vector<std::string> frame_texts_;  // the names of each, as "1,2,"
  std::vector<profile::FrameId> path_;
  std::string text_;
};

}  // namespace

void print_speedscope(const profile::Profile& profile, std::FILE* out) { SpeedscopeWriter(profile, out).write(); }

}  // namespace unspool::report
