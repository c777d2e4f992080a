#include "sources/probes/ptrace_gate.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

#include "support/failure.h"
#include "support/file.h"

namespace unspool::sources::probes {
namespace {

class PtraceGate final : public Gate {
 public:
  explicit PtraceGate(const BpfObject& programs) {
    void* mapping =
        mmap(nullptr, sizeof *state_, PROT_READ | PROT_WRITE, MAP_SHARED, programs.map_descriptor("gate_state"), 0);
    int ends[2];
    if (mapping == MAP_FAILED || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) refuse();
    state_ = static_cast<GateState*>(mapping);
    channel_ = Descriptor(ends[0]);
    Descriptor gates_end(ends[1]);
    process_ = fork();
    if (process_ < 0) refuse();
    if (process_ == 0)
      run_gate_process({ends[1], programs.map_descriptor("hold_requests"), programs.map_descriptor("waiting"),
                        programs.map_descriptor("preempters")},
                       *state_);
    gates_end.close();
    next();  // its message that it is open
  }

  ~PtraceGate() override {
    close();
    waitpid(process_, nullptr, 0);
    munmap(state_, sizeof *state_);
  }

  std::optional<Hold> next() override {
    Hold hold;
    const bool has_come = TEMP_FAILURE_RETRY(recv(channel_.get(), &hold, sizeof hold, 0)) == sizeof hold;
    return has_come ? std::optional(hold) : std::nullopt;
  }

  bool is_waiting(const Hold& hold) const override {
    return hold.ticket != 0 && std::atomic_ref(state_->gave_up_ns) < hold.since_ns;
  }

  void release(const Hold& hold) override { send(channel_.get(), &hold, sizeof hold, MSG_NOSIGNAL); }
  bool has_missed(HoldReason reason) const override { return std::atomic_ref(state_->was_missed[reason]) != 0; }
  void close() override { shutdown(channel_.get(), SHUT_RDWR); }

 private:
  [[noreturn]] static void refuse() { throw Failure("cannot start the tracer's second process: {}", error_text()); }

  GateState* state_ = nullptr;
  Descriptor channel_;
  pid_t process_ = 0;
};

}  // namespace

std::unique_ptr<Gate> start_ptrace_gate(const BpfObject& programs) { return std::make_unique<PtraceGate>(programs); }

}  // namespace unspool::sources::probes
