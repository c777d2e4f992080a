#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "store/fleet/rows.h"

namespace unspool::store {

// Adds up the samples of one window after another, and makes rows of them and of the stacks, frames and
// modules that it has not emitted yet.
class WindowMaker {
 public:
  WindowMaker() : emitted_(1 << 19) {}

  // The sample's frames need no names until finish().
  void add(const std::string& executable, const std::string& cgroup, const profile::Sample& sample);

  // `window` has the columns that all rows of the window share, and its losses.
  Rows finish(const profile::Profile& profile, SampleRow window);

  // The next windows come from another profile.
  void forget_profile();

  // The next windows will rely on no earlier rows.
  void forget_emitted_rows();

 private:
  struct FrameKey {
    uint64_t module = 0;
    uint64_t offset = 0;
  };

  void extend_keys(const profile::Profile& profile);
  void emit_stack(const profile::Profile& profile, profile::StackId stack, StackRow row, Rows& rows);
  bool insert_if_new(uint64_t key);

  using Counts = std::unordered_map<uint64_t, uint32_t>;          // by stack and ending
  std::map<std::pair<std::string, std::string>, Counts> counts_;  // by executable and cgroup
  std::vector<FrameKey> frame_keys_;                              // by frame
  std::vector<uint64_t> stack_keys_;
  std::vector<uint64_t> emitted_;  // a cache, so that it never grows: what drops out is emitted again
};

}  // namespace unspool::store
