#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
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

  // `window` has the columns that all rows of the window share, and its losses. It is itself the first row, also of
  // the waits if the profile has such an event. Their other rows have that event's frequency.
  Rows finish(const profile::Profile& profile, SampleRow window);

  // Instead of that, drops the samples. Returns the count of those of the profile's first event.
  uint64_t discard();

  // The next windows come from another profile.
  void forget_profile();

  // The next windows will rely on no earlier rows.
  void forget_emitted_rows();

 private:
  struct FrameKey {
    uint64_t module = 0;
    uint64_t offset = 0;
    bool is_emitted = false;  // this saves a cache miss in `emitted_`
  };

  void extend_keys(const profile::Profile& profile);
  void emit_stack(const profile::Profile& profile, profile::StackId stack, StackRow row, Rows& rows);
  bool insert_if_new(uint64_t key);

  using Series = std::tuple<profile::EventId, std::string, std::string>;  // with its executable and cgroup
  using Counts = std::unordered_map<uint64_t, uint32_t>;                  // by stack and ending
  std::map<Series, Counts, std::less<>> counts_;
  std::vector<FrameKey> frame_keys_;  // by frame
  std::vector<uint64_t> stack_keys_;
  std::vector<uint64_t> emitted_;  // a cache, so that it never grows: what drops out is emitted again
};

}  // namespace unspool::store
