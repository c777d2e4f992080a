#pragma once

#include <cstdint>
#include <memory>

#include "binary/table_preference.h"
#include "target/address_space.h"
#include "target/snapshot.h"
#include "target/stack.h"

namespace unspool::target {

class Memory;

// Unwinds snapshots of other processes, with one rule cache for them all. A result lasts until the next call.
class Unwinder {
 public:
  explicit Unwinder(binary::TablePreference tables = binary::TablePreference::dwarf_first);
  ~Unwinder();

  // Call it before about this many snapshots are unwound in a row.
  void expect(size_t snapshots);

  // Starts fetching the memory that unwinding `snapshot` will wait for. Call it a sample or two ahead.
  void prefetch(const AddressSpace& space, const Snapshot& snapshot);

  // Go keeps frame pointers, so where the snapshot ends in its code, the kernel's chain of them gives the rest.
  const Stack& unwind(const AddressSpace& space, const Snapshot& snapshot, const Stack& chain = {});

  // The snapshot needs only its machine and pc. With registers and the top of the stack too, the callers that a chain
  // of frame pointers skips there are put back.
  const Stack& follow_chain(const AddressSpace& space, const Snapshot& snapshot, StackSource source,
                            const Stack& chain);

  // For the frames of a sampler's own walk.
  static void add_runtime_frames(const AddressSpace& space, const Snapshot& snapshot, Stack& walked);

  // What the snapshot lacks is read from the thread, unless that is 0. The frames of unwind() stay valid.
  const Stack& unwind_live(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid);

  // The same, for a thread that has not run since the snapshot. So its runtime's frames can be read too.
  const Stack& unwind_at_standstill(const AddressSpace& space, const Snapshot& snapshot, uint32_t tid);
  const Stack& unwind_at_standstill(const AddressSpace& space, const Snapshot& snapshot, Memory& memory);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unspool::target
