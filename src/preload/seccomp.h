#pragma once

// A seccomp filter may kill for any system call that the program does not make itself. So before one is installed that
// may refuse ours, the process leaves the recording, and from then on the sampler's own calls fail without reaching the
// kernel. The linker sends all of them through seccomp.cc.

#include <atomic>
#include <cstdint>

namespace unspool::preload {

// For a wrapper of syscall(), before the call.
void prepare_for_system_call(long number, long first, long second, long third);

// Whether the process has asked for such a filter.
bool is_confined();

// In the child of a fork, whose other threads are gone.
void forget_sampler_work();

// While one lasts, another thread's filter waits, since that may be for all threads.
class SamplerWork {
 public:
  SamplerWork();
  SamplerWork(const SamplerWork&) = delete;
  SamplerWork& operator=(const SamplerWork&) = delete;
  ~SamplerWork() { --count_; }

 private:
  std::atomic<int32_t>& count_;
};

}  // namespace unspool::preload
