#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sources/event.h"
#include "target/snapshot.h"

namespace unspool::sources {

// To start a signal's handler, AArch64's kernel saves the registers, sets sp and the pc, and only then the link
// register. A tick in between would show the handler under a false caller. If that is the state of `user`, this gives
// it the saved registers back.
void undo_half_delivered_signal(target::Snapshot& user);

// Mends what is odd in the kernel's samples, live or from a file:
// - A deferred call chain comes after its samples.
// - During exec and exit a thread has no user stack, whatever registers the sample has.
// - An event that covers a whole CPU still sees a thread for a moment after its exit, so that is passed on late.
// - A tick may come while a signal is half delivered.
class SampleRepair {
 public:
  // Takes events in order of time, and appends those that are ready to `out`. Some samples wait for the next event of
  // their thread.
  void add(Event&& event, std::vector<Event>& out);
  void finish(std::vector<Event>& out);

 private:
  struct Thread {
    bool has_exited = false;
    bool in_exec = false;                                 // its user registers may still be those of the old program
    std::vector<std::pair<uint64_t, uint64_t>> new_code;  // the start and end of what it has mapped meanwhile
    std::vector<Event> stackless;                         // samples that wait to learn why they have no stack
    std::vector<Event> chainless;                         // samples that wait for a deferred chain, all with one cookie
  };

  Thread& thread_of(const Event& event) { return threads_[uint64_t{event.pid} << 32 | event.tid]; }
  void release_exits(uint64_t time_ns, std::vector<Event>& out);
  static void take_sample(Event& event, Thread& thread, std::vector<Event>& out);
  static void check_user_stack(Event& event, Thread& thread, std::vector<Event>& out);
  static void release_chainless(Thread& thread, const DeferredChain& chain, std::vector<Event>& out);
  static void release_all(Thread& thread, bool had_user_stack, std::vector<Event>& out);
  static void release_stackless(Thread& thread, bool had_user_stack, std::vector<Event>& out);

  std::unordered_map<uint64_t, Thread> threads_;
  std::deque<Event> exits_;
};

}  // namespace unspool::sources
