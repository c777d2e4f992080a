#include "collect/crash_log.h"

#include <fmt/core.h>

#include <array>
#include <csignal>
#include <vector>

#include "profile/crashes.h"

namespace unspool::collect {
namespace {

struct FaultSignal {
  int number;
  const char* name;
  std::array<const char*, 9> codes;  // from 1
};

constexpr std::array<FaultSignal, 7> fault_signals = {{
    {SIGSEGV,
     "SIGSEGV",
     {"SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR", "SEGV_ACCADI", "SEGV_ADIDERR", "SEGV_ADIPERR",
      "SEGV_MTEAERR", "SEGV_MTESERR"}},
    {SIGBUS, "SIGBUS", {"BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO"}},
    {SIGILL,
     "SIGILL",
     {"ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC", "ILL_PRVREG", "ILL_COPROC", "ILL_BADSTK"}},
    {SIGFPE,
     "SIGFPE",
     {"FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND", "FPE_FLTRES", "FPE_FLTINV", "FPE_FLTSUB"}},
    {SIGABRT, "SIGABRT", {}},
    {SIGTRAP, "SIGTRAP", {"TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT"}},
    {SIGSYS, "SIGSYS", {"SYS_SECCOMP", "SYS_USER_DISPATCH"}},
}};

const FaultSignal* find_signal(int number) {
  for (const FaultSignal& signal : fault_signals) {
    if (signal.number == number) return &signal;
  }
  return nullptr;
}

}  // namespace

void CrashLog::add(profile::Sample sample, const sources::Fault& fault) {
  const FaultSignal* signal = find_signal(fault.signal);
  if (signal == nullptr || !crashed_.insert(builder_.profile().threads[sample.thread].pid).second) return;
  if (!event_) event_ = static_cast<profile::EventId>(builder_.profile().run.events.size());
  restore_event();

  std::vector<profile::Label> labels = {builder_.label(profile::signal_label.name, signal->name)};
  const size_t index = static_cast<size_t>(fault.code) - 1;
  if (index < signal->codes.size() && signal->codes[index] != nullptr) {
    labels.push_back(builder_.label(profile::signal_code_label.name, signal->codes[index]));
    labels.push_back(builder_.label(profile::fault_address_label.name, fmt::format("{:#x}", fault.address)));
  }
  sample.event = *event_;
  sample.count = sample.weight = 1;
  builder_.add_sample(sample, labels);
}

void CrashLog::restore_event() {
  std::vector<profile::Event>& events = builder_.profile().run.events;
  if (event_ == events.size()) events.push_back(profile::Event::crash());
}

}  // namespace unspool::collect
