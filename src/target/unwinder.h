#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "binary/table_preference.h"
#include "target/address_space.h"
#include "target/chain.h"
#include "target/snapshot.h"
#include "unwind/outcome.h"

namespace unspool::target {

constexpr size_t max_frames = 32768;

struct FoundFrame {
  uint64_t address = 0;  // of the running instruction, or inside the call
  uint64_t sp = 0;
  const Mapping* mapping = nullptr;  // null if no known mapping holds it
  Method method = Method::context;
  uint64_t fp = 0;  // only for following a chain
};

struct Unwound {
  std::span<const FoundFrame> frames;  // innermost first; valid until the next call
  Ending ending = Ending::complete;
};

// Unwinds snapshots of other processes, with one rule cache for them all.
class Unwinder {
 public:
  explicit Unwinder(binary::TablePreference tables = binary::TablePreference::dwarf_first);
  ~Unwinder();

  // Call it before about this many snapshots are unwound in a row.
  void expect(size_t snapshots);

  // Starts fetching the memory that unwinding `snapshot` will wait for. Call it a sample or two ahead.
  void prefetch(const AddressSpace& space, const Snapshot& snapshot);

  Unwound unwind(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid);

  // The snapshot needs only its machine and pc. With registers and the top of the stack too, the callers that a chain
  // of frame pointers skips there are put back.
  Unwound follow_chain(const AddressSpace& space, const Snapshot& snapshot, const Chain& chain);

  // What the snapshot lacks is read from the thread, unless that is 0. The frames of unwind() stay valid.
  Unwound unwind_live(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unspool::target
