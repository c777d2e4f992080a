#pragma once

// The crash handler, in the parts that the preload puts together in its own way.

#include <csignal>

namespace unspool::library {

constexpr int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

using Sigaction = int(int, const struct sigaction*, struct sigaction*);

// False if `fd` is not open.
bool set_crash_destination(int fd);

// Installs the handler if `number` is one of crash_signals and has its default action.
void replace_default_action(int number, Sigaction* set_action);

bool is_crash_handler(void (*handler)(int));

// What a signal that has the crash handler had before it.
struct sigaction earlier_action(int number);

}  // namespace unspool::library
