#pragma once

#include <cstdint>
#include <vector>

#include "target/memory.h"
#include "target/runtimes/hotspot/layout.h"
#include "unwind/interfaces.h"

namespace unspool::target::hotspot {

// How far below rbp an interpreted frame has these.
constexpr uint64_t sender_sp_slot = 8;  // the caller's sp, before an adapter or the callee's locals extended its frame
constexpr uint64_t method_slot = 24;
constexpr uint64_t bytecode_pointer_slot = 64;

// A part of the interpreter in which rbp does not point to a whole frame of the running method.
struct Transition {
  enum class Kind : uint8_t {
    entry,      // rbx has the method, and r13 the caller's sp
    intrinsic,  // the entry of a method that runs without a frame
    exit,       // the frame has been left
  };

  Kind kind = Kind::entry;
  AddressRange code;
  uint64_t frame_start = 0;  // in an entry, the address of `push rbp`
};

// All of them, in order of address. `code` is the interpreter's. Empty if its list of codelets cannot be read.
std::vector<Transition> find_transitions(const Layout& layout, Memory& memory, const Region& code);

}  // namespace unspool::target::hotspot
