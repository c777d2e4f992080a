#pragma once

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <functional>
#include <future>
#include <set>
#include <thread>
#include <vector>

namespace unspool::trace {

// Holds a thread, by ptrace, wherever it could otherwise run code that has no probes yet. It writes nothing to the
// target, and whenever the gate goes, the kernel lets all threads go.
class Gate {
 public:
  enum class Reason : uint8_t { new_program, new_task, signal };

  // Called on the gate's own thread, while `tid` waits. For the gate's signal it is given the origin, and says
  // whether to keep the signal from the program.
  using Hold = std::function<bool(pid_t tid, Reason reason, const siginfo_t& origin)>;

  // It follows these processes and whatever they start. If the first is `our_child`, its end is left for us to collect.
  Gate(const std::vector<pid_t>& processes, bool our_child, Hold hold);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate();

  // 0, or the errno with which ptrace was refused.
  int refusal() const { return refusal_; }

 private:
  static int seize(const std::vector<pid_t>& processes, std::set<pid_t>& threads);
  void serve();
  void resume(pid_t tid, int status);

  Hold hold_;
  pid_t child_ = 0;
  int refusal_ = 0;
  std::set<pid_t> threads_;  // that have been seen
  std::atomic<bool> is_closing_ = false;
  std::future<void> served_;
  std::thread thread_;
};

}  // namespace unspool::trace
