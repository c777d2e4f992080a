#include "library/crash/signal_names.h"

#include <csignal>
#include <cstddef>

namespace unspool::library {
namespace {

// The kernel numbers each signal's codes from 1. Older C libraries lack the later constants.
constexpr const char* segv_codes[] = {"SEGV_MAPERR",  "SEGV_ACCERR",  "SEGV_BNDERR",  "SEGV_PKUERR",  "SEGV_ACCADI",
                                      "SEGV_ADIDERR", "SEGV_ADIPERR", "SEGV_MTEAERR", "SEGV_MTESERR", "SEGV_CPERR"};
constexpr const char* bus_codes[] = {"BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO"};
constexpr const char* ill_codes[] = {"ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP",
                                     "ILL_PRVOPC", "ILL_PRVREG", "ILL_COPROC", "ILL_BADSTK"};
constexpr const char* fpe_codes[] = {"FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF",
                                     "FPE_FLTUND", "FPE_FLTRES", "FPE_FLTINV", "FPE_FLTSUB"};
constexpr const char* trap_codes[] = {"TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT"};
constexpr const char* sys_codes[] = {"SYS_SECCOMP", "SYS_USER_DISPATCH"};

template <size_t Count>
const char* name_among(const char* const (&names)[Count], int code) {
  return code >= 1 && code <= static_cast<int>(Count) ? names[code - 1] : nullptr;
}

}  // namespace

const char* signal_name(int number) {
  switch (number) {
    case SIGSEGV: return "SIGSEGV";
    case SIGBUS: return "SIGBUS";
    case SIGILL: return "SIGILL";
    case SIGFPE: return "SIGFPE";
    case SIGABRT: return "SIGABRT";
    case SIGTRAP: return "SIGTRAP";
    case SIGSYS: return "SIGSYS";
    default: return "signal";
  }
}

const char* signal_code_name(int number, int code) {
  switch (code) {
    case SI_USER: return "SI_USER";
    case SI_KERNEL: return "SI_KERNEL";
    case SI_QUEUE: return "SI_QUEUE";
    case SI_TIMER: return "SI_TIMER";
    case SI_TKILL: return "SI_TKILL";
  }
  switch (number) {
    case SIGSEGV: return name_among(segv_codes, code);
    case SIGBUS: return name_among(bus_codes, code);
    case SIGILL: return name_among(ill_codes, code);
    case SIGFPE: return name_among(fpe_codes, code);
    case SIGTRAP: return name_among(trap_codes, code);
    case SIGSYS: return name_among(sys_codes, code);
    default: return nullptr;
  }
}

}  // namespace unspool::library
