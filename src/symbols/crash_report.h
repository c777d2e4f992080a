#pragma once

// The frames that the library writes at a crash, wherever they are in a line of a log:
//
//   #3 0x00007f12345678ab NAME+0x1c in /path/lib.so+0x2724a build-id 93ac61ec [interrupted] [guessed]

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace unspool::symbols {

constexpr size_t longest_report_line = 1 << 20;

struct ReportedFrame {
  size_t start = 0;  // these two are offsets in the line
  size_t end = 0;
  bool is_quoted = false;  // it is within a string, as of JSON
  std::string symbol;      // empty if it is not known
  std::string path;
  std::string build_id;  // in lower-case hex; empty if it has none
  uint64_t address = 0;  // at link time: of the interrupted instruction, or within the call
};

// Those that have a module, in order. A line of over `longest_report_line` bytes has none. The time is linear.
std::vector<ReportedFrame> find_reported_frames(std::string_view line);

// The texts to add for a frame. They must be printable.
using DescribeFrame = std::function<std::vector<std::string>(const ReportedFrame&)>;

// Only inserts: new lines with the same prefix and ending or, where the log escapes line breaks, escaped ones.
// `line` includes its ending, if it has one.
std::string annotate_line(std::string_view line, std::span<const ReportedFrame> frames, const DescribeFrame& describe);

}  // namespace unspool::symbols
