#pragma once

#include <cstdint>

#include "unwind/frame.h"

namespace unspool {

// Stores each frame's pc, as backtrace() does.
struct ArraySink {
  void** first;
  void** next;
  void** end;

  uint64_t count() const { return next - first; }
  uint64_t room() const { return end - next; }
  void add(const Frame& frame) { *next++ = reinterpret_cast<void*>(frame.pc); }

  uint64_t array_room() const { return room(); }
  void** next_addresses() const { return next; }
  void advance(uint64_t added) { next += added; }
};

}  // namespace unspool
