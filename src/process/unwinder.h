#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "process/address_space.h"
#include "process/snapshot.h"
#include "unwind/outcome.h"

namespace unspool::process {

constexpr size_t max_frames = 16384;

struct FoundFrame {
  uint64_t address = 0;              // of the running instruction, or inside the call
  const Mapping* mapping = nullptr;  // null if no known mapping holds it
  Method method = Method::context;
};

struct Unwound {
  std::span<const FoundFrame> frames;  // innermost first; valid until the next call
  Ending ending = Ending::complete;
};

// Unwinds snapshots of other processes, with one rule cache for them all.
class Unwinder {
 public:
  Unwinder();
  ~Unwinder();

  // Starts fetching the memory that unwinding `snapshot` will wait for. Call it a sample or two ahead.
  void prefetch(const AddressSpace& space, const Snapshot& snapshot);

  Unwound unwind(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unspool::process
