#pragma once

#include <unspool/unspool.h>

#include <cstdint>

#include "library/crash/line.h"
#include "library/crash/symbolizer.h"

namespace unspool::library {

// The innermost and the outermost frames of a stack of any depth.
class KeptFrames {
 public:
  static constexpr uint64_t innermost = 128;
  static constexpr uint64_t outermost = 64;

  void add(const unspool_frame& frame) { frames_[slot(count_++)] = frame; }
  uint64_t count() const { return count_; }
  uint64_t left_out() const { return count_ > innermost + outermost ? count_ - innermost - outermost : 0; }
  const unspool_frame& at(uint64_t depth) const { return frames_[slot(depth)]; }

 private:
  static uint64_t slot(uint64_t depth) { return depth < innermost ? depth : innermost + depth % outermost; }

  uint64_t count_ = 0;
  unspool_frame frames_[innermost + outermost];
};

// The large things that naming a stack needs, kept off a stack that may be nearly full.
struct Scratch {
  Symbolizer symbolizer;
  unspool_symbol symbol;
  KeptFrames frames;
  Line line;
};

// From a fixed pool or, while all of that is taken, from the kernel. False if the kernel refuses too.
class ClaimedScratch {
 public:
  ClaimedScratch();
  ClaimedScratch(const ClaimedScratch&) = delete;
  ClaimedScratch& operator=(const ClaimedScratch&) = delete;
  ~ClaimedScratch();

  explicit operator bool() const { return scratch_ != nullptr; }
  Scratch* operator->() const { return scratch_; }
  Scratch& operator*() const { return *scratch_; }

 private:
  Scratch* scratch_ = nullptr;
};

}  // namespace unspool::library
