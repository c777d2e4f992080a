#include "sources/perf_data/time_order.h"

#include <algorithm>
#include <utility>

namespace unspool::sources::perf_data {
namespace {

constexpr uint64_t byte_limit = 56 << 20;

uint64_t heap_bytes_of(const Event& event) {
  constexpr uint64_t bookkeeping = 96;
  uint64_t bytes = sizeof event + bookkeeping;
  if (const auto* sample = std::get_if<Sampled>(&event.what)) {
    bytes += sample->kernel_frames.capacity() * sizeof(uint64_t) +
             sample->listed.frames.capacity() * sizeof(target::StackFrame);
    if (sample->stack_storage) bytes += sample->user.stack_size();
  } else if (const auto* chain = std::get_if<DeferredChain>(&event.what)) {
    bytes += chain->listed.frames.capacity() * sizeof(target::StackFrame);
  } else if (const auto* mapped = std::get_if<Mapped>(&event.what)) {
    bytes += mapped->mapping.path.size();
  } else if (const auto* renamed = std::get_if<Renamed>(&event.what)) {
    bytes += renamed->name.size();
  }
  return bytes;
}

}  // namespace

void TimeOrder::add(Event&& event) {
  const uint64_t time_ns = event.time_ns;
  const bool changes_code = std::holds_alternative<Mapped>(event.what) || std::holds_alternative<Renamed>(event.what) ||
                            std::holds_alternative<Forked>(event.what);
  if (changes_code && time_ns != 0 && time_ns < last_sample_taken_) ++late_count_;
  latest_ = std::max(latest_, time_ns);
  held_bytes_ += heap_bytes_of(event);
  held_.emplace_hint(held_.end(), time_ns, std::move(event));
}

void TimeOrder::end_round() { due_until_ = std::exchange(latest_of_last_round_, latest_); }

std::optional<Event> TimeOrder::take() {
  if (held_.empty() || (held_.begin()->first > due_until_ && held_bytes_ <= byte_limit)) return std::nullopt;
  const auto earliest = held_.extract(held_.begin());
  Event& event = earliest.mapped();
  held_bytes_ -= heap_bytes_of(event);
  if (std::holds_alternative<Sampled>(event.what)) last_sample_taken_ = event.time_ns;
  return std::move(event);
}

}  // namespace unspool::sources::perf_data
