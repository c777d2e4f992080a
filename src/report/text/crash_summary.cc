#include "report/text/crash_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "profile/crashes.h"
#include "profile/query/hot_lines.h"
#include "report/text/text_report.h"
#include "support/text.h"

namespace unspool::report {
namespace {

constexpr size_t crashes_shown = 3;
constexpr size_t inner_frames_shown = 40;
constexpr size_t outer_frames_shown = 10;

// Empty if the sample has no such label.
std::string text_of(const Profile& view, const Sample& sample, profile::KnownLabel label) {
  const std::optional<uint64_t> index = profile::LabelReader(view, label).of(sample);
  return index && *index < view.strings.size() ? printable(view.strings[*index]) : "";
}

std::string describe_crash(const Profile& view, const Sample& sample) {
  std::string text = "Crash: " + text_of(view, sample, profile::signal_label);
  if (const std::string code = text_of(view, sample, profile::signal_code_label); !code.empty())
    text += fmt::format(" ({}) at address {}", code, text_of(view, sample, profile::fault_address_label));
  const Thread& thread = view.threads[sample.thread];
  if (sample.stack == no_id) return text + fmt::format(" in process {} ({})", thread.pid, printable(thread.name));
  return text + fmt::format(" in thread {} ({}) of process {}", thread.tid, printable(thread.name), thread.pid);
}

// Innermost first, with a line for each inlined call.
std::vector<std::string> list_frames(const Profile& view, StackId id, TextReport& report) {
  std::vector<std::string> frames;
  for (; id != no_id; id = view.stacks[id].callers) {
    const Stack& stack = view.stacks[id];
    const std::vector<SourceLine> lines = report.names().lines_of(stack.frame);
    const std::string module = printable(base_name(view.modules[view.frames[stack.frame].module].path));
    for (size_t i = lines.size(); i-- > 0;) {
      const auto& [name, function, file, line] = lines[i];
      frames.push_back(fmt::format("  #{:<3} {}  ({}{}){}", frames.size(), report.names()[name].text,
                                   i > 0 ? "inlined" : module, stack.method == Method::frame_pointer ? ", guessed" : "",
                                   file != no_id ? "  " + file_and_line(view.files[file], line) : ""));
    }
  }
  return frames;
}

void print_stack(const Profile& view, const Sample& sample, TextReport& report) {
  if (sample.stack == no_id) {
    if (view.run.engine == "signal" || view.run.engine == "heap")
      return report.line("  [no stack: the sampler's handler could not take it; the bpf engine needs no handler]");
    return report.line(view.run.engine == "bpf" ? "  [no stack: it could not be copied]"
                                                : "  [no stack: the bpf and signal engines take that of a crash]");
  }
  std::vector<std::string> frames = list_frames(view, sample.stack, report);
  if (frames.size() > inner_frames_shown + outer_frames_shown + 1) {
    frames[inner_frames_shown] =
        fmt::format("  ... {} frames left out", frames.size() - inner_frames_shown - outer_frames_shown);
    frames.erase(frames.begin() + inner_frames_shown + 1, frames.end() - outer_frames_shown);
  }
  for (const std::string& frame : frames) report.line(frame);
  if (sample.ending != Ending::complete) report.line(fmt::format("  [incomplete: {}]", describe(sample.ending)));
}

}  // namespace

bool shows_crashes(const Profile& view) { return view.run.main_event().is_crash(); }

void print_crashes(const Profile& view, std::FILE* out) {
  const auto key = [&](const Sample& sample) {
    return std::pair(sample.stack, text_of(view, sample, profile::signal_label));
  };
  std::map<std::pair<StackId, std::string>, uint64_t> counts;
  std::vector<const Sample*> firsts;
  for (const Sample& sample : view.samples) {
    if (counts[key(sample)]++ == 0 && firsts.size() < crashes_shown) firsts.push_back(&sample);
  }
  TextReport report(view, out);
  size_t left = view.samples.size();
  for (const Sample* sample : firsts) {
    const uint64_t count = counts[key(*sample)];
    left -= count;
    const std::string others = count > 1 ? fmt::format(", and {} more like it", count - 1) : "";
    report.line("");
    report.line(report.terminal().paint(Style::bad, describe_crash(view, *sample) + others));
    print_stack(view, *sample, report);
  }
  if (left == 0) return;
  report.line("");
  report.paragraph(fmt::format("Other crashes: {}. 'unspool report --event crash --format tree' shows all.", left));
}

}  // namespace unspool::report
