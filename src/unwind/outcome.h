#pragma once

// How a frame was found and why a walk ended. Recordings store these numbers: never reuse or reorder one.

#include <cstdint>

namespace unspool {

enum class Method : uint8_t {
  dwarf = 0,          // from its callee's row in .eh_frame or .debug_frame
  sframe = 1,         // from its callee's row in .sframe
  code = 2,           // derived from its callee's instructions
  frame_pointer = 3,  // a guess: its callee is assumed to keep a frame record
  context = 4,        // the first frame, from the registers
  signal_frame = 5,   // interrupted by a signal, from the registers that the kernel saved
  kernel = 6,         // from the kernel's own unwinder
  chain = 8,          // from a call chain that came with the sample, where nothing casts doubt on it
  missing = 9,        // no frame, but the place of one or more that a frame-pointer chain has skipped
  runtime = 14,       // from the tables or the saved state of its callee's language runtime
};

enum class Ending : uint8_t {
  complete = 0,            // reached the entry of the thread or fiber
  depth_limit = 1,         // there were more frames than the caller had room for
  stack_unreadable = 2,    // the next frame lies outside the stack, or outside the copy of it
  no_unwind_info = 3,      // no table covers the code, and neither it nor the frame pointer leads on
  bad_table = 4,           // the table's entry is damaged or cannot be evaluated
  bad_return_address = 5,  // the word where the return address belongs is not one
  stack_loop = 6,          // the caller's frame would not lie above its callee's
  unsupported = 7,         // the process is of another architecture, or 32-bit
  chain_ended = 8,         // the call chain that came with the sample goes no further
  not_recorded = 9,        // the sample came with neither a stack nor a call chain
};

constexpr const char* describe(Method method) {
  switch (method) {
    case Method::dwarf: return "DWARF";
    case Method::sframe: return "SFrame";
    case Method::code: return "code";
    case Method::frame_pointer: return "frame pointer";
    case Method::context: return "context";
    case Method::signal_frame: return "signal frame";
    case Method::kernel: return "kernel";
    case Method::chain: return "call chain";
    case Method::missing: return "missing";
    case Method::runtime: return "runtime";
  }
  return "unknown";
}

constexpr const char* describe(Ending ending) {
  switch (ending) {
    case Ending::complete: return "complete";
    case Ending::depth_limit: return "depth limit";
    case Ending::stack_unreadable: return "stack cut";
    case Ending::no_unwind_info: return "no unwind info";
    case Ending::bad_table: return "bad unwind table";
    case Ending::bad_return_address: return "bad return address";
    case Ending::stack_loop: return "stack loop";
    case Ending::unsupported: return "unsupported architecture";
    case Ending::chain_ended: return "call chain ended";
    case Ending::not_recorded: return "no stack recorded";
  }
  return "unknown";
}

}  // namespace unspool
