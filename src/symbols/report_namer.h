#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "symbols/crash_report.h"
#include "symbols/symbolizer.h"

namespace unspool::symbols {

// Adds names, lines and inlined calls to the crash reports in a log. Files are found only by their build ids.
class ReportNamer {
 public:
  using OnModule = std::function<void(const profile::Module&, Found)>;
  using Write = std::function<void(std::string_view)>;

  ReportNamer(binary::FileFinder& finder, OnModule on_module) : finder_(finder), on_module_(std::move(on_module)) {}

  // Takes whole lines. A module's debug data is read at most once for each call.
  void name(std::string_view lines, const Write& write);

  void warn_of_long_line() { finder_.warn("Lines of over 1 MB are passed on without a search for frames."); }
  bool has_seen_frames() const { return has_seen_frames_; }

 private:
  using Key = std::pair<std::string, uint64_t>;  // a build id and an address

  bool is_sought(const ReportedFrame& frame);
  void look_up(std::span<const ReportedFrame> frames);
  std::vector<std::string> describe(const ReportedFrame& frame) const;

  binary::FileFinder& finder_;
  OnModule on_module_;
  std::set<std::string> build_ids_;
  std::map<Key, std::vector<std::string>> texts_;  // innermost first
  size_t unidentified_frames_ = 0;
  bool has_seen_frames_ = false;
};

}  // namespace unspool::symbols
