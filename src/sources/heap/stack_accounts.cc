#include "sources/heap/stack_accounts.h"

namespace unspool::sources {

uint32_t StackAccounts::add(bool is_of_mapping) {
  accounts_.push_back({.is_of_mapping = is_of_mapping});
  return static_cast<uint32_t>(size());
}

void StackAccounts::take_allocations(uint32_t stack, Rows& rows) {
  Account& account = accounts_[stack];
  if (account.new_samples == 0) return;
  const auto calls = static_cast<uint64_t>(account.new_calls);
  rows.push_back({stack, heap_bytes, account.last_ns, account.new_samples, account.new_bytes});
  rows.push_back({stack, heap_calls, account.last_ns, account.new_samples, calls});
  account.new_calls -= static_cast<double>(calls);
  account.new_bytes = account.new_samples = 0;
}

void StackAccounts::take_large_allocations(Rows& rows) {
  constexpr uint64_t parts = 50;
  for (const uint32_t stack : recent_) {
    Account& account = accounts_[stack];
    account.is_recent = false;
    if (account.new_bytes > recent_bytes_ / parts || account.new_calls > recent_calls_ / parts)
      take_allocations(stack, rows);
  }
  recent_.clear();
  recent_bytes_ = 0;
  recent_calls_ = 0;
}

void StackAccounts::take_all_allocations(Rows& rows) {
  for (uint32_t stack = 1; stack < accounts_.size(); ++stack) take_allocations(stack, rows);
}

void StackAccounts::list_peak(Rows& rows) const {
  for (uint32_t stack = 1; stack < accounts_.size(); ++stack) {
    const Account& account = accounts_[stack];
    const Held& held = account.peak_number == peak_number_ ? account.at_peak : account.now;
    if (held.samples > 0) rows.push_back({stack, heap_peak, peak_ns_, held.samples, held.bytes});
  }
}

}  // namespace unspool::sources
