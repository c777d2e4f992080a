#include "sources/live/live_events.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "sources/preloaded/sampler_ring.h"
#include "support/clock.h"

namespace unspool::sources {
namespace {

// Samples are unwound some hundreds at a time, so that the processor's caches are warm for most of them.
constexpr size_t batch_size = 256;
constexpr uint64_t batch_bytes = 4 << 20;
constexpr uint64_t sweep_interval = 5 * second;
constexpr uint64_t longest_delay = 250 * millisecond;

}  // namespace

std::span<Event> LiveEvents::add(std::vector<Event> events, uint64_t complete_until) {
  due_.clear();
  bool is_urgent = false;
  for (Event& event : events) {
    open_file(event);  // before anything else: a short-lived program's file may be deleted at any moment
    layouts_.follow(event);
    if (const auto* sample = std::get_if<Sampled>(&event.what)) {
      held_bytes_ += sample->stack_bytes();
      is_urgent |= sample->fault.has_value();  // its process may still be there, writing its core
      is_urgent |= ends_at_new_page(event, *sample) || new_code_ns_.contains(event.pid);
      if (layouts_.runtime_of(event.pid) == tick_of_v8) {  // it frees code soon after replacing it
        is_urgent = true;
        v8_sample_ns_ = event.time_ns;
      }
    }
  }
  if (held_.size() < events.size()) {  // a burst takes megabytes, so the larger vector is kept
    events.insert(events.begin(), std::move_iterator(held_.begin()), std::move_iterator(held_.end()));
    held_ = std::move(events);
  } else {
    std::ranges::move(events, std::back_inserter(held_));
  }
  complete_until_ = complete_until;
  const bool is_full = held_.size() >= batch_size || held_bytes_ >= batch_bytes;
  return is_full || is_urgent || complete_until - released_until_ >= longest_delay ? catch_up() : std::span<Event>();
}

void LiveEvents::open_file(Event& event) {
  auto* mapped = std::get_if<Mapped>(&event.what);
  if (mapped == nullptr) return;
  mapped->module = modules_.find(static_cast<pid_t>(event.pid), mapped->mapping);
  // Its bytes and tables can be read only while the process lives.
  if (!mapped->module && mapped->mapping.executable && event.time_ns != 0) new_code_ns_[event.pid] = event.time_ns;
  mapped->is_hidden |= hides_sampler_ && is_sampler(mapped->mapping.path);
}

// The page may be one that was never touched. Only unwinding shows that, and until then more samples are cut there.
bool LiveEvents::ends_at_new_page(const Event& event, const Sampled& sample) {
  if (!sample.copy_stopped_early || sample.user.stack.empty()) return false;
  return std::exchange(copy_ends_[event.tid], sample.user.stack.end()) != sample.user.stack.end();
}

std::span<Event> LiveEvents::catch_up() {
  due_.clear();
  if (complete_until_ / sweep_interval != released_until_ / sweep_interval) modules_.forget_unused();
  std::erase_if(new_code_ns_, [&](const auto& entry) { return entry.second + second < complete_until_; });
  released_until_ = complete_until_;
  held_bytes_ = 0;
  std::vector<Event> events = std::exchange(held_, {});
  if (may_miss_execs_) processes_.look_for_missed_execs(events);

  std::vector<std::pair<uint64_t, size_t>> order;  // equal times keep their order of arrival
  order.reserve(events.size());
  due_.reserve(events.size() + 1);
  for (const Event& event : events) order.emplace_back(event.time_ns, order.size());
  std::ranges::sort(order);
  for (const auto& [time_ns, index] : order) {
    if (time_ns > complete_until_) {
      held_.push_back(std::move(events[index]));
    } else {
      pass(events[index]);
    }
  }
  if (Event end = {.time_ns = complete_until_, .what = CaughtUp{}}; complete_until_ != UINT64_MAX) pass(end);
  return due_;
}

std::span<Event> LiveEvents::finish() {
  complete_until_ = UINT64_MAX;
  catch_up();
  repair_.finish(due_);
  return due_;
}

std::span<Event> LiveEvents::describe_for(const Event& sample) {
  due_.clear();
  if (may_miss_execs_) processes_.look_for_missed_execs({&sample, 1});
  pass_missing(sample);
  return due_;
}

void LiveEvents::pass(Event& event) {
  pass_missing(event);
  repair(event);
}

void LiveEvents::pass_missing(const Event& event) {
  for (Event& missing : processes_.find_missing(event)) {
    open_file(missing);
    layouts_.follow(missing);
    repair(missing);
  }
}

void LiveEvents::repair(Event& event) {
  if (std::holds_alternative<Exited>(event.what)) copy_ends_.erase(event.tid);
  for (Event& mapped : anonymous_code_.follow(event)) due_.push_back(std::move(mapped));
  repair_.add(std::move(event), due_);
}

}  // namespace unspool::sources
