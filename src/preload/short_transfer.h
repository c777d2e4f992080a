#pragma once

// A signal ends a blocking read or write that has moved some bytes with a short count, and no error. Where the signal
// was the sampler's, the thread moves the rest before it goes back to the program.

#include <cstdint>

namespace unspool::preload {

// A system call that has returned a positive count. interrupted_call_x86_64.cc builds one on the stack.
struct Transfer {
  uint64_t arguments[6];
  uint64_t number;
  uint64_t done;
};

// Whether it is short of what was asked, and would have gone on without a signal.
bool is_cut_short(const Transfer& transfer);

// Returns the whole count. As in the kernel, an error, a time-out or a handler of the program's ends it early. It runs
// in the middle of the program's code, so it uses only general registers.
extern "C" [[gnu::visibility("hidden")]] uint64_t unspool_finish_transfer(const Transfer& transfer);

}  // namespace unspool::preload
