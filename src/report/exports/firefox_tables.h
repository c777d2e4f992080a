#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"
#include "report/exports/source_lines.h"

namespace unspool::report {

// The Firefox Profiler's frames and stacks, in which an inlined call and the reason for an incomplete stack each have
// a row. They grow as samples are looked up.
class FirefoxTables {
 public:
  enum Category : uint32_t { other, user, kernel, generated, off_cpu, guessed, incomplete };

  struct Frame {
    SourceLine source;
    Category category = other;
    uint32_t inline_depth = 0;
    profile::NameId called = 0;  // the function at depth 0
  };
  struct Stack {
    uint32_t prefix = profile::no_id;
    uint32_t frame = 0;
  };

  FirefoxTables(const profile::Profile& profile, profile::FrameNames& names);

  // no_id if the sample has nothing to show.
  uint32_t stack_of(const profile::Sample& sample);

  const std::vector<Frame>& frames() const { return frames_; }
  const std::vector<Stack>& stacks() const { return stacks_; }

 private:
  // The stacks with one ending.
  struct Tree {
    uint32_t root = profile::no_id;
    std::vector<uint32_t> rows;  // by the profile's stack
  };

  Tree& tree_of(Ending ending);
  uint32_t add_stack(uint32_t prefix, uint32_t frame);

  // The rows of the calls that are inlined there follow it.
  uint32_t first_frame(const profile::Stack& stack);

  const profile::Profile& profile_;
  profile::FrameNames& names_;
  std::vector<Frame> frames_;
  std::vector<Stack> stacks_;
  std::map<Ending, Tree> trees_;
  std::vector<uint32_t> first_frames_;  // two for each of the profile's frames: sure, and guessed
  std::vector<profile::StackId> fresh_;
};

}  // namespace unspool::report
