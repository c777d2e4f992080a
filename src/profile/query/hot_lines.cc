#include "profile/query/hot_lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "profile/id_table.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

uint64_t key(const HotLine& line) { return uint64_t{line.function} << 32 | line.line; }

}  // namespace

std::vector<HotLine> find_hot_lines(const Profile& profile, FrameNames& names, Measure measure, Sides sides) {
  std::vector<HotLine> lines;
  IdTable<HotLine, key> index;
  const auto intern = [&](const HotLine& wanted) {
    const auto matches = [&](const HotLine& line) { return key(line) == key(wanted) && line.file == wanted.file; };
    return index.intern(lines, key(wanted), matches, [&] { return wanted; });
  };

  std::vector<uint32_t> of_frames;
  std::vector<size_t> frame_starts = {0};
  for (FrameId frame = 0; frame < profile.frames.size(); ++frame) {
    for (const SourceLine& source : names.lines_of(frame)) {
      const std::string_view file = source.file != no_id ? names.file_name(profile.files[source.file]) : "";
      of_frames.push_back(intern({source.name, file, file.empty() ? 0 : source.line}));
    }
    frame_starts.push_back(of_frames.size());
  }

  const std::vector<Counts> counts = tally_both(profile, sides, lines.size(), [&](StackId stack) {
    const FrameId frame = profile.stacks[stack].frame;
    return std::span(of_frames).subspan(frame_starts[frame], frame_starts[frame + 1] - frame_starts[frame]);
  });
  for (size_t id = 0; id < lines.size(); ++id) lines[id].counts = counts[id];

  const Shares shares(profile);
  std::erase_if(lines, [&](const HotLine& line) { return shares.largest(line.counts, measure) == 0; });
  std::ranges::sort(lines, [&](const HotLine& a, const HotLine& b) {
    return std::forward_as_tuple(shares.rank(b.counts, measure), names[a.function].text, a.file, a.line) <
           std::forward_as_tuple(shares.rank(a.counts, measure), names[b.function].text, b.file, b.line);
  });
  return lines;
}

std::string file_and_line(std::string_view file, uint32_t line) {
  return fmt::format("{}:{}", printable(file), line > 0 ? std::to_string(line) : "?");
}

}  // namespace unspool::profile
