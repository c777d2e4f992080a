#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "profile/id_table.h"
#include "store/fleet/key_index.h"
#include "store/fleet/packed_stack.h"

namespace unspool::store {

// A store's stacks, merged as they arrive into the tree that a profile keeps. ClickHouse sends them in sorted runs, so
// most of a stack's bytes are those of the one before, and only the rest are read.
class StackTree {
 public:
  struct Frame {
    uint64_t module = 0;  // its key
    uint64_t offset = 0;

    bool operator==(const Frame&) const = default;
  };

  struct Entry {
    uint64_t key = 0;
    profile::StackId stack = profile::no_id;
    Ending ending = Ending::not_recorded;
  };

  // Of stacks with one key, the first counts. Throws Failure for a malformed one.
  void add(const PackedStack& packed);

  // By the keys' numbers. A key that was not added has no frames, and says so by its ending.
  std::vector<Entry> find(const KeyIndex& keys) const;

  // Drops the stacks and frames that none of the keys leads to. Nothing may be added afterwards.
  void keep_only(const KeyIndex& keys);

  std::span<const Frame> frames() const { return frames_; }

  // Their frames are indexes into frames(). Nothing may be added afterwards.
  std::vector<profile::Stack> take_stacks() { return std::move(stacks_); }

 private:
  // Where the reading of `previous_` stood after one of its frames.
  struct Step {
    size_t bytes = 0;
    size_t modules = 0;
    profile::StackId stack = profile::no_id;
  };

  // Most stacks have one callee, so only their later ones are hashed.
  struct LaterCallee {
    profile::Stack row;
    profile::StackId id = profile::no_id;
  };

  static uint64_t frame_key(const Frame& frame) { return frame.module + frame.offset; }
  static uint64_t callee_key(const LaterCallee& callee) {
    return uint64_t{callee.row.callers} << 32 | callee.row.frame;
  }

  profile::StackId intern_path(const std::string& bytes);
  profile::StackId intern_stack(const profile::Stack& wanted);

  std::vector<Frame> frames_;
  profile::IdTable<Frame, frame_key> frame_index_;
  std::vector<profile::Stack> stacks_;
  std::vector<profile::StackId> first_callees_;  // by stack
  std::vector<LaterCallee> later_callees_;
  profile::IdTable<LaterCallee, callee_key> callee_index_;
  std::vector<Entry> entries_;

  std::string previous_;
  std::vector<Step> steps_ = {Step()};  // the first is before any frame
  std::vector<uint64_t> modules_;       // as `previous_` numbers them
};

}  // namespace unspool::store
