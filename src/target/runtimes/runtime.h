#pragma once

// What a managed runtime adds to a walk. Its memory is untrusted: every loop and size needs a bound, and a frame that
// fails a check is an unread one.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "target/address_space.h"
#include "target/memory.h"
#include "target/runtimes/managed_frame.h"
#include "target/snapshot.h"
#include "target/stack.h"
#include "unwind/frame.h"
#include "unwind/interfaces.h"

namespace unspool::target {

struct RuntimeSample {
  const AddressSpace& space;
  const Snapshot& snapshot;
  Memory& stack;               // the thread's stacks, as they were at the sample
  Memory& heap;                // all the process's memory, at some time after the sample; none once it has ended
  uint64_t time_ns = 0;        // of the sample, by now_ns()
  bool is_standstill = false;  // the thread has not run since, so what only it changes is still in `heap`
};

// One runtime in one process.
class Runtime {
 public:
  virtual ~Runtime() = default;

  // Before each walk. It may change `own_code`.
  virtual void prepare(const RuntimeSample& /*sample*/) {}

  // The native walker stops at such an address, and leaves the frame to unwind().
  bool owns(uint64_t address) const {
    return std::ranges::any_of(own_code, [&](const AddressRange& range) { return range.contains(address); });
  }

  // The last of `stack` is a frame that it owns. It describes or removes that one, adds its callers for as long as it
  // owns them, and returns the next. If there is none, it sets the ending. `registers` are by DWARF number; they are
  // null unless the frame was interrupted and all of them are known.
  virtual std::optional<Frame> unwind(const RuntimeSample& /*sample*/, const uint64_t* /*registers*/,
                                      Stack& /*stack*/) {
    return std::nullopt;
  }

  // After each walk: puts in the frames that are on no native stack, or marks the place of those that it cannot read.
  virtual void finish(const RuntimeSample& /*sample*/, Stack& /*stack*/) {}

 protected:
  std::vector<AddressRange> own_code;
};

// What a binary says of the runtime in it. `bias` is what a process has moved its link-time addresses by.
class RuntimeImage {
 public:
  virtual ~RuntimeImage() = default;

  // The image outlives the result.
  virtual std::unique_ptr<Runtime> start(uint64_t bias) const = 0;

  virtual TickLayout tick_layout(uint64_t /*bias*/) const { return {}; }
};

}  // namespace unspool::target
