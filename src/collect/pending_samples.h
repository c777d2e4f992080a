#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "profile/profile.h"
#include "sources/event.h"

namespace unspool::collect {

// Unwinds a Sampled.
using MakeSample = std::function<profile::Sample(sources::Event&)>;

// The ticks and waits of calls that may yet turn out slow. Most are dropped before they have been unwound.
class PendingSamples {
 public:
  // A thread, or a goroutine on any thread of its process.
  struct Owner {
    Owner(uint32_t process, uint32_t thread, uint64_t g) : pid(process), tid(g != 0 ? 0 : thread), goroutine(g) {}

    auto operator<=>(const Owner&) const = default;

    uint32_t pid;
    uint32_t tid;
    uint64_t goroutine;
  };

  // At `limit` samples, the owners that have the most lose their older half.
  explicit PendingSamples(MakeSample make_sample, size_t limit = 1 << 18)
      : make_sample_(std::move(make_sample)), limit_(limit) {}

  // For each owner in order of time.
  void add(const Owner& owner, sources::Event&& sample, profile::EventId event, uint64_t weight);

  // Removes and gives those from that time.
  std::vector<profile::Sample> take(const Owner& owner, uint64_t start_ns, uint64_t end_ns);

  void drop_before(const Owner& owner, uint64_t time_ns);
  void drop_since(const Owner& owner, uint64_t time_ns);
  void drop_process(uint32_t pid);

  // Replaces all stack copies with their frames.
  void unwind();

 private:
  struct Pending {
    uint64_t time_ns = 0;
    std::unique_ptr<sources::Event> copy;  // until it is unwound
    profile::Sample sample;                // before that, only its event and weight
  };

  const profile::Sample& unwound(Pending& pending) const;
  void remove(const Owner& owner, uint64_t start_ns, uint64_t end_ns, const std::function<void(Pending&)>& visit = {});
  void drop_oldest();

  MakeSample make_sample_;
  size_t limit_;
  std::map<Owner, std::deque<Pending>> by_owner_;  // none is empty
  std::set<Owner> with_copies_;
  size_t count_ = 0;
};

}  // namespace unspool::collect
