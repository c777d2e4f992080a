#pragma once

// The frames of managed runtimes in a profile: a module for each language, and a frame for each line.

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "profile/builder.h"
#include "target/runtimes/managed_frame.h"
#include "target/stack.h"

namespace unspool::collect {

const char* module_path_of(const target::ManagedFrame& frame);

// Gives a frame of that module its function and lines, unless it has them.
void name_managed_frame(profile::Builder& builder, profile::FrameId id, const target::ManagedFrame& frame);

// Counts the samples that each note of their frames is about.
class RuntimeNotes {
 public:
  void add(const target::Stack& stack, uint64_t count);
  std::vector<std::string> notes(uint64_t all_samples) const;

 private:
  struct Count {
    uint64_t samples = 0;
    uint64_t last_stack = 0;
  };

  uint64_t stacks_ = 0;
  std::map<std::string, Count, std::less<>> remarks_;
  std::map<std::pair<target::Language, std::string>, Count> unread_;
};

}  // namespace unspool::collect
