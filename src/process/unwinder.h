#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "process/address_space.h"
#include "process/chain.h"
#include "process/snapshot.h"
#include "process/table_preference.h"
#include "unwind/outcome.h"

namespace unspool::process {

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
  explicit Unwinder(TablePreference tables = TablePreference::dwarf_first);
  ~Unwinder();

  // Call it before about this many snapshots are unwound in a row.
  void expect(size_t snapshots);

  // Starts fetching the memory that unwinding `snapshot` will wait for. Call it a sample or two ahead.
  void prefetch(const AddressSpace& space, const Snapshot& snapshot);

  Unwound unwind(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid);

  // The snapshot needs only its machine and pc. With registers and the top of the stack too, the callers that a chain
  // of frame pointers skips there are put back.
  Unwound follow_chain(const AddressSpace& space, const Snapshot& snapshot, const Chain& chain);

  // What the snapshot lacks is read from the thread, which should be stopped. The frames of unwind() stay valid.
  Unwound unwind_live(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid);

  // For a snapshot whose copy ended too soon, as `cut` shows. If the thread's memory still agrees with the end of the
  // copy and leads on to the thread's entry, this gives those frames too, marked as late. Otherwise it gives `cut`.
  // With nothing in the copy to compare, only a snapshot that `is_recent` is finished.
  Unwound finish_late(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid, const Unwound& cut,
                      bool is_recent);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unspool::process
