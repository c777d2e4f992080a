#pragma once

#include <span>

#include "target/lost_return.h"
#include "target/memory.h"
#include "target/remote_code.h"
#include "target/snapshot.h"
#include "target/stack.h"
#include "unwind/arch/architectures.h"

namespace unspool::target {

struct RuntimeSample;

// One walk of a snapshot. It runs the walker, and starts it again wherever more than a row is needed to find a caller.
struct SnapshotWalk {
  const AddressSpace& space;
  const Snapshot& snapshot;
  Memory& memory;
  RemoteCode& code;
  LostReturns& lost_returns;
  std::span<uint8_t> buffer;            // for memory that has to be copied
  const RuntimeSample* runtime_sample;  // null unless `code` has runtimes

  void run(Stack& result) const;
};

// A thread that was sampled without its segment registers is known to be 32-bit only by its code.
uint16_t machine_of(const Snapshot& snapshot, RemoteCode& code);

// As visit_architecture(), and also for the one that can only be walked.
template <class Visit>
bool visit_walkable(uint16_t machine, Visit&& visit) {
  if (machine == X86_32::elf_machine) visit(X86_32());
  return machine == X86_32::elf_machine || visit_architecture(machine, visit);
}

}  // namespace unspool::target
