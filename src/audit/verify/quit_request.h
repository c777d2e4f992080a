#pragma once

// The user's request to quit, which must end the stepped program too.

#include <csignal>
#include <initializer_list>

namespace unspool::verify {

inline volatile std::sig_atomic_t quit_requested = 0;

// Without SA_RESTART, so that a wait ends too.
inline void catch_requests_to_quit() {
  struct sigaction action = {};
  action.sa_handler = [](int) { quit_requested = 1; };
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // nohup means it
}

}  // namespace unspool::verify
