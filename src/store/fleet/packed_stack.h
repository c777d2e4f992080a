#pragma once

#include <cstdint>
#include <string>

#include "store/fleet/rows.h"

namespace unspool::store {

// A stack as ClickHouse keeps it. Stacks are most of what a report fetches, and the server moves one string several
// times faster than three lists.
//
// From the outermost, each frame is its method in a byte, its module's number in LEB128, and its offset in LEB128.
// Modules are numbered from 0 as they first occur in the stack, and there the number is followed by the module's 8-byte
// key. So stacks with the same outer frames start with the same bytes.
struct PackedStack {
  uint32_t time = 0;
  std::string executable;
  uint64_t key = 0;
  uint8_t ending = 0;
  std::string frames;

  static void visit(auto& row, auto&& visit) { visit(row.time, row.executable, row.key, row.ending, row.frames); }
};

// Throws Failure for a malformed stack. StackTree reads them.
PackedStack pack(const StackRow& stack);

}  // namespace unspool::store
