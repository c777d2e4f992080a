#include "sources/perf_data/event_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "sources/perf/perf_record.h"
#include "support/failure.h"

namespace unspool::sources::perf_data {
namespace {

constexpr uint32_t kernel_pid = UINT32_MAX;
constexpr uint64_t largest_number = INT64_MAX - 1;  // that a recording can hold

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

EventReader::EventReader(File& file, std::string wanted_event) : file_(file), wanted_event_(std::move(wanted_event)) {
  for (size_t index = 0; index < file.part_count(); ++index) unfinished_.push_back(&parts_.emplace_back(file, index));
}

std::vector<Event> EventReader::next_batch() {
  constexpr size_t batch_size = 256;
  std::vector<Event> batch;
  batch.reserve(batch_size);
  while (batch.size() < batch_size) {
    if (std::optional<Event> event = order_.take()) {
      if (const auto* sample = std::get_if<Sampled>(&event->what)) file_.count_touched(sample->stack_bytes());
      batch.push_back(std::move(*event));
    } else if (!read_record()) {
      break;
    }
  }
  return batch;
}

bool EventReader::read_record() {
  if (unfinished_.empty()) return false;
  const auto progress = [](const Part* part) { return std::pair(part->time_ns, part->index); };
  std::ranges::pop_heap(unfinished_, std::greater(), progress);
  Part& part = *unfinished_.back();
  const std::optional<Record> record = part.records.next();
  if (!record) {
    unfinished_.pop_back();
    if (unfinished_.empty()) order_.end_input();
    return true;
  }
  file_.count_touched(record->bytes.size);
  if (record->type >= first_perf_record) {
    read_perf_record(*record);
  } else {
    read_kernel_record(*record, part);
  }
  std::ranges::push_heap(unfinished_, std::greater(), progress);
  return true;
}

void EventReader::read_perf_record(const Record& record) {
  if (record.type == record_round && parts_.size() == 1) order_.end_round();
  if (record.type == record_aux_trace) has_hardware_trace_ = true;
  if (record.type > last_perf_record && unknown_++ == 0) first_unknown_type_ = record.type;
  file_.description().read_record(record.bytes);
}

void EventReader::read_kernel_record(const Record& record, Part& part) {
  const Description& description = file_.description();
  const std::optional<size_t> source = description.events.source_of(record.bytes);
  if (!source) {
    ++damaged_;
    return;
  }
  ParsedRecord parsed =
      parse_record(record.bytes, RecordLayout::of(description.events[*source].attribute, description.machine));
  if (parsed.status == ParsedRecord::Status::damaged) ++damaged_;
  if (parsed.status == ParsedRecord::Status::unknown_type && unknown_++ == 0) first_unknown_type_ = record.type;
  if (parsed.status != ParsedRecord::Status::parsed) return;
  if (parsed.event.time_ns > largest_number) parsed.event.time_ns = 0;  // all ones also stands for no time
  if (parsed.event.time_ns != 0) part.time_ns = parsed.event.time_ns;
  keep(std::move(parsed.event), record, *source);
}

void EventReader::keep(Event event, const Record& record, size_t source) {
  if (auto* sample = std::get_if<Sampled>(&event.what)) {
    if (source >= sources_.size()) choose_sources();
    ++sources_[source].samples;
    if (!sources_[source].is_wanted) return;
    sample->origin = record.origin;
    if (!record.lasts) sample->keep_stack();
  } else if (auto* mapped = std::get_if<Mapped>(&event.what)) {
    constexpr size_t most_kernel_mappings = 4096;
    if (event.pid == kernel_pid && kernel_mappings_.size() < most_kernel_mappings)
      kernel_mappings_.push_back(mapped->mapping);
    if (event.pid == kernel_pid || !mapped->mapping.executable) return;
  } else if (const auto* lost = std::get_if<Lost>(&event.what)) {
    uint64_t& sum = record.type == PERF_RECORD_LOST ? lost_records_ : lost_samples_;
    sum += std::min(lost->count, largest_number - sum);
    return;
  } else if (std::holds_alternative<Switched>(event.what)) {
    return;
  }
  order_.add(std::move(event));
}

// A pipe has named its events by its first sample.
void EventReader::choose_sources() {
  const EventList& events = file_.description().events;
  sources_.resize(events.size());
  if (wanted_event_.empty() || events.size() == 0) return;
  const std::vector<bool> wanted = events.named(wanted_event_);
  std::vector<std::string_view> names;
  for (size_t index = 0; index < events.size(); ++index) {
    sources_[index].is_wanted = wanted[index];
    names.emplace_back(events[index].name);
  }
  if (std::ranges::none_of(sources_, &Source::is_wanted)) {
    throw Failure("{} has no event '{}'; its events are: {}", file_.name(), wanted_event_, fmt::join(names, ", "));
  }
}

uint64_t EventReader::bytes_read() const {
  uint64_t sum = 0;
  for (const Part& part : parts_) sum += part.records.bytes_read();
  return sum;
}

void EventReader::describe(profile::Run& run) {
  for (const Part& part : parts_) {
    if (!part.records.warning().empty()) run.notes.push_back(part.records.warning());
  }
  if (damaged_ > 0) run.notes.push_back(fmt::format("Skipped {}.", counted(damaged_, "damaged record")));
  if (unknown_ > 0) {
    run.notes.push_back(
        fmt::format("Skipped {}, the first of type {}.", counted(unknown_, "unknown record"), first_unknown_type_));
  }
  if (order_.late_count() > 0) {
    run.notes.push_back(
        fmt::format("{} came too far out of order, so that some samples may lack frames or have wrong ones.",
                    counted(order_.late_count(), "mapping or thread record")));
  }
  if (has_hardware_trace_)
    run.notes.emplace_back(
        "The hardware trace in the file is not decoded; 'perf inject --itrace' turns it into samples.");
  // As it ends, perf repeats the kernel's losses as lost samples.
  run.lost = std::max(lost_records_, lost_samples_);
  choose_sources();
  describe_events(run);
}

void EventReader::describe_events(profile::Run& run) const {
  const EventList& events = file_.description().events;
  std::vector<std::string> taken;
  std::vector<std::string> counts;
  for (size_t index = 0; index < events.size(); ++index) {
    if (sources_[index].samples == 0) continue;
    const auto& [attribute, name] = events[index];
    counts.push_back(fmt::format("{} ({})", name, sources_[index].samples));
    if (!sources_[index].is_wanted) continue;
    const auto rate = static_cast<uint32_t>(attribute.freq ? attribute.sample_freq : 0);
    run.frequency_hz = taken.empty() || rate == run.frequency_hz ? rate : 0;
    taken.push_back(name);
  }
  run.event = taken.empty() ? wanted_event_ : fmt::format("{}", fmt::join(taken, ", "));
  if (taken.size() > 1) {
    run.notes.push_back(fmt::format("The samples of {} events are counted together. --event picks one of: {}.",
                                    taken.size(), fmt::join(counts, ", ")));
  } else if (taken.empty() && !counts.empty()) {
    run.notes.push_back(fmt::format("There are samples of: {}.", fmt::join(counts, ", ")));
  }
}

}  // namespace unspool::sources::perf_data
