#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sources/event.h"
#include "target/unwinder.h"

namespace unspool::collect {

// Finishes stacks whose copy ended too soon from the thread's live memory, where it is certain that the missing frames
// have not changed since the sample. That is so in two cases:
// - The thread has not run since.
// - They are the C library's frames that call main() or a thread's start routine, which are entered only once.
class LateFrames {
 public:
  // What is remembered of one thread, until it ends or runs another program.
  struct ThreadState {
    uint64_t next_read_ns = 0;  // in the time of samples
    uint64_t entry_sp = 0;      // of the caller of main() or of the start routine
    std::vector<uint8_t> entry_bytes;
    target::Stack wait_stack;   // of the wait that is under way
    uint64_t wait_read_ns = 0;  // when that had been read
  };

  explicit LateFrames(target::Unwinder& unwinder) : unwinder_(unwinder) {}

  // `cut` is the sample's walk, which ended where its copy does. Null unless only entry frames are missing.
  const target::Stack* add_entry_frames(const target::AddressSpace& space, const sources::Event& event,
                                        const target::Stack& cut, ThreadState& state);

  // For a thread that is blocked as far as is known: reads what its sample lacks.
  void read_wait(const target::AddressSpace& space, const sources::Event& wait, ThreadState& state);

  // The stack that was read, if the thread did not run again before that was done.
  static std::optional<target::Stack> take_wait(ThreadState& state, uint64_t resumed_ns);

 private:
  bool may_be_first_function(const sources::Event& event, const target::StackFrame& frame);

  target::Unwinder& unwinder_;
  target::Stack stack_;
  std::unordered_map<uint64_t, std::pair<uint64_t, uint64_t>> mains_;  // by module: start and size, or zeros
};

// The perf engine's copy stops at the first page that was never touched, as in a large local array. Reading such pages
// makes the kernel map its page of zeros there, which takes no memory, and later copies go on past them.
void map_untouched_pages(const sources::Event& event);

}  // namespace unspool::collect
