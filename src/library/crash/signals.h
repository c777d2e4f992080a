#pragma once

#include <csignal>
#include <cstdint>
#include <cstring>

#include "library/system.h"

namespace unspool::library {

using SignalSet = uint64_t;  // as the kernel has it
using SignalHandler = void(int, siginfo_t*, void*);

constexpr SignalSet signal_bit(int number) { return SignalSet{1} << (number - 1); }

// Returns the calling thread's mask as it was.
inline SignalSet change_signal_mask(int how, SignalSet signals) {
  SignalSet before = 0;
  system_call(SYS_rt_sigprocmask, how, address_of(&signals), address_of(&before), sizeof signals);
  return before;
}

// No other handler can interrupt one that is installed with this, and so none can leave it by longjmp.
inline struct sigaction exclusive_action(SignalHandler* handler) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  std::memset(&action.sa_mask, 0xff, sizeof(SignalSet));
  return action;
}

class KeptErrno {
 public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno&) = delete;
  KeptErrno& operator=(const KeptErrno&) = delete;
  ~KeptErrno() { errno = error_; }

 private:
  int error_ = errno;
};

}  // namespace unspool::library
