// The stack of another thread. That thread walks it in a signal handler, into memory of the library's that outlasts the
// caller's wait.

#include <unspool/unspool.h>

#include <algorithm>
#include <atomic>

#include "library/crash/deadline.h"
#include "library/crash/signals.h"
#include "library/system.h"

namespace unspool::library {
namespace {

// The caller frees a request that is `asked` or `answered`, and the handler one that was `abandoned` while it walked.
enum class Phase : uint32_t { asked, walking, answered, abandoned };

constexpr uint32_t unused = 0;
constexpr int highest_thread = 1 << 22;
constexpr int most_frames = 512;

uint32_t state_of(int64_t thread, Phase phase) {
  return static_cast<uint32_t>(thread) << 2 | static_cast<uint32_t>(phase);
}

struct Request {
  bool move(uint32_t from, uint32_t to) { return state.compare_exchange_strong(from, to); }

  std::atomic<uint32_t> state;
  int count;
  unspool_end end;
  void* pcs[most_frames];
};

constinit Request requests[8] = {};

// It answers every request for this thread, because signals that are pending together may arrive as one.
void answer_requests(int /*number*/, siginfo_t* /*signal*/, void* ucontext) {
  const int64_t self = system_call(SYS_gettid);
  const unspool_start start = {.ucontext = ucontext};
  for (Request& request : requests) {
    if (!request.move(state_of(self, Phase::asked), state_of(self, Phase::walking))) continue;
    request.count = unspool_capture(&start, request.pcs, most_frames, &request.end);
    if (!request.move(state_of(self, Phase::walking), state_of(self, Phase::answered))) request.state = unused;
    wake_waiters(request.state);
  }
}

int install_handler(int number) {
  const KeptErrno kept_errno;
  struct sigaction action = {};
  if (sigaction(number, nullptr, &action) != 0) return EINVAL;
  if (action.sa_sigaction == answer_requests) return 0;
  if (action.sa_handler != SIG_DFL) return EBUSY;
  action = exclusive_action(answer_requests);
  return sigaction(number, &action, nullptr) == 0 ? 0 : EINVAL;
}

// A handler that returns would turn one of these faults into an endless loop.
bool is_fault(int number) { return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE; }

Request* open_request(int thread) {
  for (Request& request : requests) {
    if (request.move(unused, state_of(thread, Phase::asked))) return &request;
  }
  return nullptr;
}

// False if the answer is there after all.
bool withdraw(Request& request, int thread) {
  return request.move(state_of(thread, Phase::asked), unused) ||
         request.move(state_of(thread, Phase::walking), state_of(thread, Phase::abandoned));
}

}  // namespace
}  // namespace unspool::library

extern "C" int unspool_backtrace_thread(int thread, int signal_number, int timeout_ms, void** pcs, int max,
                                        unspool_end* end) {
  using namespace unspool::library;
  if (pcs == nullptr || max <= 0 || timeout_ms < 0 || is_fault(signal_number)) return -EINVAL;
  if (thread <= 0 || thread > highest_thread) return -ESRCH;
  if (const int error = install_handler(signal_number); error != 0) return -error;
  Request* request = open_request(thread);
  if (request == nullptr) return -EAGAIN;

  const Deadline deadline(timeout_ms);
  const int64_t sent = system_call(SYS_tgkill, system_call(SYS_getpid), thread, signal_number);
  for (uint32_t state; (state = request->state) != state_of(thread, Phase::answered);) {
    if (sent == 0 && deadline.wait(request->state, state)) continue;
    if (withdraw(*request, thread)) return sent != 0 ? static_cast<int>(sent) : -ETIMEDOUT;
  }
  const int count = std::min(request->count, max);
  std::memcpy(static_cast<void*>(pcs), static_cast<const void*>(request->pcs), count * sizeof *pcs);
  if (end != nullptr) *end = count < request->count ? UNSPOOL_END_BUFFER_FULL : request->end;
  request->state = unused;
  return count;
}
