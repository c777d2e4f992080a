#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "sources/event.h"

namespace unspool::sources {

// By EventId.
enum HeapEvent : uint8_t { heap_peak, heap_unfreed, heap_bytes, heap_calls };

struct LiveBytes {
  uint64_t blocks = 0;
  uint64_t mappings = 0;

  uint64_t total() const { return blocks + mappings; }
};

// What each stack has allocated, what it holds now, and what it held when the sum of all was highest.
class StackAccounts {
 public:
  using Rows = std::vector<Totals::Row>;

  // Returns its number, from 1.
  uint32_t add(bool is_of_mapping);
  size_t size() const { return accounts_.size() - 1; }

  // The time of the calls that follow.
  void set_time(uint64_t time_ns) { time_ns_ = time_ns; }

  // One sample of allocations.
  void count(uint32_t stack, uint64_t bytes, double calls) {
    Account& account = accounts_[stack];
    if (!account.is_recent) recent_.push_back(stack);
    account.is_recent = true;
    account.last_ns = time_ns_;
    ++account.new_samples;
    account.new_bytes += bytes;
    account.new_calls += calls;
    recent_bytes_ += bytes;
    recent_calls_ += calls;
  }

  void hold(uint32_t stack, uint64_t bytes) {
    change(stack, bytes, 1);
    if (live_.total() <= highest_lately_.total()) return;
    highest_lately_ = live_;
    if (live_.total() <= peak_bytes_) return;
    peak_bytes_ = live_.total();
    peak_ns_ = time_ns_;
    ++peak_number_;
  }

  void release(uint32_t stack, uint64_t bytes) { change(stack, -bytes, UINT32_MAX); }

  uint64_t peak_bytes() const { return peak_bytes_; }

  // The highest point since the last call.
  LiveBytes take_highest() { return std::exchange(highest_lately_, live_); }

  // These give what has been allocated since a stack's last row. The first leaves out stacks for which that is under 2%
  // of what all have allocated since its last call, so it gives at most 100 stacks a call on average.
  void take_large_allocations(Rows& rows);
  void take_all_allocations(Rows& rows);

  void list_peak(Rows& rows) const;

 private:
  struct Held {
    uint64_t bytes = 0;
    uint32_t samples = 0;
  };

  // A new peak changes no account. Each saves what it held then at its first change afterwards.
  struct Account {
    Held now;
    Held at_peak;
    uint64_t peak_number = 0;  // for which `at_peak` holds; for a later one, `now` does
    uint64_t new_bytes = 0;
    double new_calls = 0.5;  // the fraction carries over
    uint64_t last_ns = 0;
    uint32_t new_samples = 0;
    bool is_of_mapping = false;
    bool is_recent = false;
  };

  // Both may wrap around, to subtract.
  void change(uint32_t stack, uint64_t bytes, uint32_t samples) {
    Account& account = accounts_[stack];
    if (account.peak_number != peak_number_) {
      account.at_peak = account.now;
      account.peak_number = peak_number_;
    }
    account.now = {account.now.bytes + bytes, account.now.samples + samples};
    (account.is_of_mapping ? live_.mappings : live_.blocks) += bytes;
  }

  void take_allocations(uint32_t stack, Rows& rows);

  std::vector<Account> accounts_ = std::vector<Account>(1);
  std::vector<uint32_t> recent_;
  uint64_t recent_bytes_ = 0;
  double recent_calls_ = 0;
  uint64_t time_ns_ = 0;
  LiveBytes live_;
  LiveBytes highest_lately_;
  uint64_t peak_bytes_ = 0;
  uint64_t peak_ns_ = 0;
  uint64_t peak_number_ = 0;
};

}  // namespace unspool::sources
