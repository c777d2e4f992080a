#include "sources/perf_data/event_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "sources/perf/event_names.h"
#include "support/clock.h"
#include "unwind/bytes/cursor.h"

namespace unspool::sources::perf_data {
namespace {

// For a file that has lost its own names.
std::string usual_name(const perf_event_attr& attribute) {
  if (const char* name = find_event_name(attribute.type, attribute.config)) return name;
  return fmt::format("event-{}-{:#x}", attribute.type, attribute.config);
}

// perf refuses to record events together unless they agree on this place.
std::optional<uint64_t> offset_of_id(const perf_event_attr& attribute, bool is_sample, uint64_t record_size) {
  const auto bytes_of = [&](uint64_t fields) {
    return sizeof(uint64_t) * std::popcount(attribute.sample_type & fields);
  };
  if (!is_sample && !attribute.sample_id_all) return std::nullopt;
  if (bytes_of(PERF_SAMPLE_IDENTIFIER) != 0)
    return is_sample ? sizeof(perf_event_header) : record_size - sizeof(uint64_t);
  if (bytes_of(PERF_SAMPLE_ID) == 0) return std::nullopt;
  if (!is_sample) return record_size - bytes_of(PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
  return sizeof(perf_event_header) + bytes_of(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
}

// For samples that carry no period. The kernel turns a clock's frequency into a fixed one.
uint64_t usual_period(const perf_event_attr& attribute) {
  const bool is_fixed = attribute.freq && attribute.sample_freq != 0 && is_clock(attribute);
  return is_fixed ? second / attribute.sample_freq : std::max<uint64_t>(attribute.sample_period, 1);
}

}  // namespace

void EventList::add(const Region& attribute, const Region& ids) {
  constexpr size_t most_events = 1 << 16;
  if (events_.size() == most_events) return;
  RecordedEvent& event = events_.emplace_back();
  std::copy_n(attribute.data, std::min<uint64_t>(attribute.size, sizeof event.attribute),
              reinterpret_cast<uint8_t*>(&event.attribute));
  event.name = usual_name(event.attribute);
  constexpr size_t most_ids = 1 << 20;  // each was an open descriptor
  for (Cursor cursor(ids.from(ids.address, most_ids * sizeof(uint64_t)));
       cursor.remaining() >= sizeof(uint64_t) && by_id_.size() < most_ids;) {
    by_id_[cursor.u64()] = events_.size() - 1;
  }
}

void EventList::rename(size_t index, std::string name) {
  if (!name.empty()) events_[index].name = std::move(name);
}

std::optional<size_t> EventList::with_id(uint64_t id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<size_t> EventList::source_of(const Region& record) const {
  if (events_.empty()) return std::nullopt;
  if (events_.size() == 1) return 0;
  const bool is_sample = Cursor(record).u32() == PERF_RECORD_SAMPLE;
  uint64_t id = 0;  // as in the records that perf makes up itself, which have the first event's layout
  if (const auto offset = offset_of_id(events_[0].attribute, is_sample, record.size))
    record.moved_to(0).read(*offset, id);
  const std::optional<size_t> index = with_id(id);
  return index || (is_sample && id != 0) ? index : 0;
}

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
