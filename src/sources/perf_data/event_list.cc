#include "sources/perf_data/event_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "unwind/bytes/cursor.h"

namespace unspool::sources::perf_data {
namespace {

// For a file that has lost its own names.
std::string usual_name(const perf_event_attr& attribute) {
  constexpr std::array hardware = {"cycles",   "instructions",  "cache-references", "cache-misses",
                                   "branches", "branch-misses", "bus-cycles"};
  constexpr std::array software = {"cpu-clock",        "task-clock",   "page-faults",  "context-switches",
                                   "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
                                   "emulation-faults", "dummy"};
  if (attribute.type == PERF_TYPE_HARDWARE && attribute.config < hardware.size()) return hardware.at(attribute.config);
  if (attribute.type == PERF_TYPE_SOFTWARE && attribute.config < software.size()) return software.at(attribute.config);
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

}  // namespace unspool::sources::perf_data
