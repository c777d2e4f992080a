#include "target/proc_status.h"

#include <fmt/core.h>

#include "support/file.h"
#include "support/text.h"

namespace unspool::target {

ProcStatus::ProcStatus(pid_t tid) : text_(read_file(fmt::format("/proc/{}/status", tid)).value_or("")) {}

ProcStatus::ProcStatus(pid_t pid, pid_t tid)
    : text_(read_file(fmt::format("/proc/{}/task/{}/status", pid, tid)).value_or("")) {}

// The first line is the thread's name, in which the kernel escapes line breaks.
std::string_view ProcStatus::field(std::string_view name) const {
  const std::string label = fmt::format("\n{}:\t", name);
  const size_t at = text_.find(label);
  if (at == std::string::npos) return {};
  std::string_view rest = std::string_view(text_).substr(at + label.size());
  return take_until(rest, '\n');
}

uint64_t ProcStatus::number(std::string_view name, uint64_t otherwise) const {
  std::string_view numbers = field(name);
  numbers.remove_prefix(numbers.rfind('\t') + 1);
  return numbers.empty() ? otherwise : take_number(numbers);
}

}  // namespace unspool::target
