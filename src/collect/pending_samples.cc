#include "collect/pending_samples.h"

#include <algorithm>

namespace unspool::collect {

// A tick that came without a stack may be passed on after a later wait, and is then left out.
void PendingSamples::add(const Owner& owner, sources::Event&& sample, profile::EventId event, uint64_t weight) {
  if (count_ >= limit_) drop_oldest();
  std::deque<Pending>& samples = by_owner_[owner];
  if (!samples.empty() && samples.back().time_ns > sample.time_ns) return;
  const uint64_t time_ns = sample.time_ns;
  samples.push_back({time_ns, std::make_unique<sources::Event>(std::move(sample)), {.event = event, .weight = weight}});
  with_copies_.insert(owner);
  ++count_;
}

std::vector<profile::Sample> PendingSamples::take(const Owner& owner, uint64_t start_ns, uint64_t end_ns) {
  std::vector<profile::Sample> taken;
  remove(owner, start_ns, end_ns, [&](Pending& pending) { taken.push_back(unwound(pending)); });
  return taken;
}

void PendingSamples::drop_before(const Owner& owner, uint64_t time_ns) { remove(owner, 0, time_ns); }

void PendingSamples::drop_since(const Owner& owner, uint64_t time_ns) { remove(owner, time_ns, UINT64_MAX); }

void PendingSamples::drop_process(uint32_t pid) {
  auto entry = by_owner_.lower_bound({pid, 0, 0});
  for (; entry != by_owner_.end() && entry->first.pid == pid; entry = by_owner_.erase(entry))
    count_ -= entry->second.size();
}

void PendingSamples::unwind() {
  for (const Owner& owner : std::exchange(with_copies_, {})) {
    const auto entry = by_owner_.find(owner);
    if (entry == by_owner_.end()) continue;
    std::deque<Pending>& samples = entry->second;
    for (auto pending = samples.rbegin(); pending != samples.rend() && pending->copy; ++pending) unwound(*pending);
  }
}

const profile::Sample& PendingSamples::unwound(Pending& pending) const {
  if (const std::unique_ptr<sources::Event> copy = std::move(pending.copy)) {
    const profile::Sample measured = std::exchange(pending.sample, make_sample_(*copy));
    pending.sample.event = measured.event;
    pending.sample.weight = measured.weight;
  }
  return pending.sample;
}

void PendingSamples::remove(const Owner& owner, uint64_t start_ns, uint64_t end_ns,
                            const std::function<void(Pending&)>& visit) {
  const auto entry = by_owner_.find(owner);
  if (entry == by_owner_.end()) return;
  std::deque<Pending>& samples = entry->second;
  const auto first = std::ranges::lower_bound(samples, start_ns, {}, &Pending::time_ns);
  const auto end = std::ranges::lower_bound(first, samples.end(), end_ns, {}, &Pending::time_ns);
  if (visit) std::for_each(first, end, visit);
  count_ -= end - first;
  samples.erase(first, end);
  if (samples.empty()) by_owner_.erase(entry);
}

// Those with at least half of the mean hold at least half of all.
void PendingSamples::drop_oldest() {
  const size_t least = count_ / by_owner_.size() / 2;
  for (auto& [owner, samples] : by_owner_) {
    const size_t dropped = samples.size() >= least ? (samples.size() + 1) / 2 : 0;
    samples.erase(samples.begin(), samples.begin() + static_cast<ptrdiff_t>(dropped));
    count_ -= dropped;
  }
  std::erase_if(by_owner_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace unspool::collect
