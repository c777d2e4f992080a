#pragma once

#include <cstdint>
#include <vector>

#include "target/address_space.h"
#include "unwind/outcome.h"

namespace unspool::target {

struct ManagedFrame;

constexpr size_t max_frames = 32768;

struct StackFrame {
  uint64_t address = 0;  // of the running instruction, or inside the call
  uint64_t sp = 0;
  const Mapping* mapping = nullptr;  // null if no known mapping holds it; valid until the address space changes
  Method method = Method::context;
  bool is_late = false;                   // read from the thread's memory after the sample
  uint64_t fp = 0;                        // only for following a chain
  const ManagedFrame* managed = nullptr;  // null for native code; valid until the process ends or runs another program

  bool is_interrupted() const { return method == Method::context || method == Method::signal_frame; }
  uint64_t pc() const { return is_interrupted() ? address : address + 1; }
};

// The user frames of a thread at one instant.
struct Stack {
  std::vector<StackFrame> frames;  // innermost first
  Ending ending = Ending::complete;

  void find_mappings(const AddressSpace& space) {
    for (StackFrame& frame : frames) frame.mapping = space.find(frame.address);
  }
};

// What a sample has of its user stack. The last four are call chains, whose frames are bare addresses.
enum class StackSource : uint8_t {
  none,            // the thread has no user mode just then
  copy,            // registers and stack bytes, to be unwound
  walked,          // frames that are unwound already
  leaf_only,       // the pc, if even that is known: the recorder asked for no stacks
  frame_pointers,  // the pc, then the return address in each frame record
  open_calls,      // from the last branch record: the pc, then the address of each call instruction
  unwound,         // from `unspool convert`: the pc, then an address inside each call
};

}  // namespace unspool::target
