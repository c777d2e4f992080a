#include "profile/query/thread_groups.h"

#include <array>
#include <map>
#include <utility>

namespace unspool::profile {

std::vector<std::vector<size_t>> group_by_stack(const ThreadStacks& stacks, bool merges) {
  std::vector<std::vector<size_t>> groups;
  std::map<std::pair<StackId, Ending>, size_t> by_stack;
  for (size_t i = 0; i < stacks.profile.samples.size(); ++i) {
    const Sample& sample = stacks.profile.samples[i];
    const size_t group =
        merges ? by_stack.try_emplace({sample.stack, sample.ending}, groups.size()).first->second : groups.size();
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(i);
  }
  return groups;
}

// All supported architectures number signals alike. sigabbrev_np() needs glibc 2.32.
std::string name_of(const FatalSignal& signal) {
  constexpr std::array names = {"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                                "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                                "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                                "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
  const size_t index = signal.number - 1;
  return index < names.size() ? std::string("SIG") + names[index] : "signal " + std::to_string(signal.number);
}

}  // namespace unspool::profile
