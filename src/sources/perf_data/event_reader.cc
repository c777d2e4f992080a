#include "sources/perf_data/event_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <utility>

#include "sources/perf/perf_record.h"
#include "support/failure.h"
#include "support/numbers.h"

namespace unspool::sources::perf_data {
namespace {

constexpr uint32_t kernel_pid = UINT32_MAX;
constexpr uint64_t largest_number = INT64_MAX - 1;      // that a recording can hold
constexpr uint64_t largest_weight = uint64_t{1} << 56;  // two years of nanoseconds

// It is dropped only after the repair, which judges a thread's samples by its next of any event.
bool is_unwanted(const Event& event) {
  const auto* sample = std::get_if<Sampled>(&event.what);
  return sample != nullptr && sample->weights.empty();
}

}  // namespace

EventReader::EventReader(File& file, std::string wanted_event, std::string sysroot,
                         std::vector<std::string> debug_folders)
    : file_(file),
      wanted_event_(std::move(wanted_event)),
      modules_(file, std::move(sysroot), std::move(debug_folders)) {
  order_.add({.what = Renamed{"swapper"}});  // the idle task
  for (size_t index = 0; index < file.part_count(); ++index) unfinished_.push_back(&parts_.emplace_back(file, index));
}

std::vector<Event> EventReader::next_batch() {
  constexpr size_t batch_size = 256;
  std::vector<Event> batch;
  batch.reserve(batch_size);
  while (batch.size() < batch_size) {
    if (std::optional<Event> event = order_.take()) {
      if (auto* mapped = std::get_if<Mapped>(&event->what)) {
        mapped->module = modules_.find(mapped->mapping);
        if (mapped->module) mapped->module->is_on_samples_clock = has_monotonic_times();
      }
      const std::ptrdiff_t earlier = std::ssize(batch);
      repair_.add(std::move(*event), batch);
      batch.erase(std::remove_if(batch.begin() + earlier, batch.end(), is_unwanted), batch.end());
    } else if (!read_record()) {
      repair_.finish(batch);
      std::erase_if(batch, is_unwanted);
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
  const RecordedEvent& recorded = description.events[*source];
  RecordLayout layout = RecordLayout::of(recorded.attribute, description.machine);
  layout.has_raw_wait = (layout.sample_type & PERF_SAMPLE_RAW) != 0 && recorded.is_off_cpu_time();
  ParsedRecord parsed = parse_record(record.bytes, layout);
  if (parsed.status == ParsedRecord::Status::damaged) ++damaged_;
  if (parsed.status == ParsedRecord::Status::unknown_type && unknown_++ == 0) first_unknown_type_ = record.type;
  if (parsed.status != ParsedRecord::Status::parsed) return;
  if (parsed.event.time_ns > largest_number) parsed.event.time_ns = 0;  // all ones also stands for no time
  if (parsed.event.time_ns != 0) last_time_ns_ = part.time_ns = parsed.event.time_ns;
  keep(parsed, record, *source);
}

void EventReader::keep(ParsedRecord& parsed, const Record& record, size_t source) {
  Event& event = parsed.event;
  if (auto* sample = std::get_if<Sampled>(&event.what)) {
    weigh(parsed, source);
    // Samples that perf makes up as it ends have no time, and need the last mappings.
    if (event.time_ns == 0) event.time_ns = last_time_ns_;
    sample->file_position = record.origin;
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

// A sample of no event that is wanted gets no weights.
void EventReader::weigh(ParsedRecord& parsed, size_t source) {
  const EventList& events = file_.description().events;
  if (sources_.size() < events.size()) choose_sources();
  std::vector<Weight>& weights = std::get<Sampled>(parsed.event.what).weights = weights_.weigh(parsed, source, events);
  damaged_ += std::erase_if(weights, [](const Weight& part) { return part.weight > largest_weight; });
  for (const Weight& part : weights) ++sources_[part.event].samples;
  std::erase_if(weights, [&](const Weight& part) { return !sources_[part.event].is_wanted; });
}

// A pipe has named its events by its first sample.
void EventReader::choose_sources() {
  const std::vector<profile::Event> events = describe_events(file_.description().events);
  sources_.resize(file_.description().events.size(), {.is_wanted = wanted_event_.empty()});
  if (wanted_event_.empty() || sources_.empty()) return;
  const std::vector<profile::EventId> wanted = find_events(events, wanted_event_);
  for (const profile::EventId id : wanted) sources_[id].is_wanted = true;
  if (!wanted.empty()) return;
  std::vector<std::string_view> names(events.size());
  std::ranges::transform(events, names.begin(), &profile::Event::name);
  throw Failure("{} has no event '{}'; its events are: {}", file_.name(), wanted_event_, fmt::join(names, ", "));
}

target::KernelIdentity EventReader::kernel() const {
  target::KernelIdentity kernel = {.release = file_.description().kernel_release, .mappings = kernel_mappings_};
  kernel.build_id = modules_.build_id_of(std::string(target::kernel_path));
  for (const target::MappingInfo& mapping : kernel.mappings) {
    if (mapping.path.starts_with(target::kernel_path) && !mapping.build_id.empty()) kernel.build_id = mapping.build_id;
  }
  if (const std::string folder = binary::perf_cache_folder(kernel.build_id); !folder.empty())
    kernel.saved_symbols = folder + "/kallsyms";
  return kernel;
}

bool EventReader::has_monotonic_times() const {
  const EventList& events = file_.description().events;
  return events.size() > 0 && events[0].attribute.use_clockid && events[0].attribute.clockid == CLOCK_MONOTONIC;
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
  if (damaged_ > 0) run.notes.push_back(fmt::format("Skipped {}.", count_of(damaged_, "damaged record")));
  if (unknown_ > 0) {
    run.notes.push_back(
        fmt::format("Skipped {}, the first of type {}.", count_of(unknown_, "unknown record"), first_unknown_type_));
  }
  if (order_.late_count() > 0) {
    run.notes.push_back(
        fmt::format("{} came too far out of order, so that some samples may lack frames or have wrong ones.",
                    count_of(order_.late_count(), "mapping or thread record")));
  }
  if (has_hardware_trace_)
    run.notes.emplace_back(
        "The hardware trace in the file is not decoded; 'perf inject --itrace' turns it into samples.");
  // As it ends, perf repeats the kernel's losses as lost samples.
  run.lost = std::max(lost_records_, lost_samples_);
  choose_sources();
  run.events = describe_events(file_.description().events);

  std::vector<std::string> others;
  for (size_t id = 0; id < sources_.size(); ++id) {
    if (sources_[id].samples > 0 && sources_[id].is_wanted) return;
    if (sources_[id].samples > 0) others.push_back(fmt::format("{} ({})", run.events[id].name, sources_[id].samples));
  }
  if (!others.empty()) run.notes.push_back(fmt::format("There are samples of: {}.", fmt::join(others, ", ")));
}

}  // namespace unspool::sources::perf_data
