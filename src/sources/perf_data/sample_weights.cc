#include "sources/perf_data/sample_weights.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/clock.h"

namespace unspool::sources::perf_data {
namespace {

bool is_clock(const perf_event_attr& attribute) {
  return attribute.type == PERF_TYPE_SOFTWARE &&
         (attribute.config == PERF_COUNT_SW_CPU_CLOCK || attribute.config == PERF_COUNT_SW_TASK_CLOCK);
}

// For samples that carry no period. The kernel turns a clock's frequency into a fixed one.
uint64_t usual_period(const perf_event_attr& attribute) {
  const bool is_fixed = attribute.freq && attribute.sample_freq != 0 && is_clock(attribute);
  return is_fixed ? second / attribute.sample_freq : std::max<uint64_t>(attribute.sample_period, 1);
}

}  // namespace

std::vector<profile::Event> describe_events(const EventList& events) {
  std::vector<profile::Event> described(std::max<size_t>(events.size(), 1));
  std::map<std::string_view, size_t> namesakes;
  for (size_t index = 0; index < events.size(); ++index) {
    const auto& [attribute, name] = events[index];
    profile::Event& event = described[index];
    const size_t number = ++namesakes[name];
    event.name = number == 1 ? name : fmt::format("{}#{}", name, number);
    if (is_clock(attribute)) event.kind = profile::Event::Kind::cpu_time;
    if (is_clock(attribute) || events[index].is_off_cpu_time()) event.unit = profile::Unit::nanoseconds;
    event.frequency_hz = static_cast<uint32_t>(attribute.freq ? attribute.sample_freq : 0);
    const bool varies = (attribute.freq && !is_clock(attribute)) || (attribute.sample_type & PERF_SAMPLE_READ) != 0 ||
                        events[index].is_off_cpu_time();
    event.period = varies ? 0 : std::min<uint64_t>(usual_period(attribute), INT64_MAX - 1);
  }
  return described;
}

std::vector<Weight> SampleWeights::weigh(const ParsedRecord& sample, size_t source, const EventList& events) {
  const perf_event_attr& attribute = events[source].attribute;
  if (sample.counters.empty()) {
    return {{static_cast<profile::EventId>(source), sample.period.value_or(usual_period(attribute))}};
  }
  std::vector<Weight> weights;
  for (const auto& [id, value] : sample.counters) {
    const std::optional<size_t> event = events.with_id(id);
    if (!event) continue;
    const uint64_t last = std::exchange(last_values_[{id, attribute.inherit ? sample.event.tid : 0}], value);
    // A counter that is below its last value belongs to a new thread with an old id.
    if (value != last) weights.push_back({static_cast<profile::EventId>(*event), value > last ? value - last : value});
  }
  return weights;
}

}  // namespace unspool::sources::perf_data
