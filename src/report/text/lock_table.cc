#include "report/text/lock_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

void print_parties(TextReport& report, std::string_view role, std::span<const ContendedLock::Party> parties) {
  constexpr size_t most_shown = 3;
  uint64_t all_ns = 0;
  for (const ContendedLock::Party& party : parties) all_ns += party.time_ns;
  for (const auto& [function, time_ns] : parties.first(std::min(parties.size(), most_shown))) {
    if (time_ns < parties[0].time_ns / 10) break;
    const std::string start = fmt::format("{:>15}  {:>6}  ", role, percent(time_ns, all_ns));
    report.line(start + shorten_name(function, std::max(report.terminal().columns(), start.size() + 8) - start.size()));
  }
}

}  // namespace

void print_locks(TextReport& report, std::span<const ContendedLock> locks) {
  constexpr size_t most_shown = 5;
  if (locks.empty()) return;
  report.title("Contended locks");
  for (const ContendedLock& lock : locks.first(std::min(locks.size(), most_shown))) {
    const std::string others = lock.count > 1 ? fmt::format(" and {} more", with_commas(lock.count - 1)) : "";
    report.line(
        cut_to(fmt::format("{:>7} of waiting for {}{}", short_time(lock.time_ns), printable(lock.address), others),
               report.terminal().columns()));
    print_parties(report, "waiter", lock.waiters);
    print_parties(report, "holder", lock.holders);
  }
}

}  // namespace unspool::report
