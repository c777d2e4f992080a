#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "profile/run.h"
#include "sources/perf/sample_repair.h"
#include "sources/perf_data/event_list.h"
#include "sources/perf_data/file.h"
#include "sources/perf_data/record_stream.h"
#include "sources/perf_data/recorded_modules.h"
#include "sources/perf_data/time_order.h"
#include "target/kernel_identity.h"

namespace unspool::sources::perf_data {

// Turns the records of all parts of a file into events that are fit for the collector, and accounts for those it
// leaves out. It completes the file's Description on the way.
class EventReader {
 public:
  // An empty `wanted_event` takes the samples of all. An unknown one throws Failure, at the first sample.
  EventReader(File& file, std::string wanted_event, std::string sysroot, std::vector<std::string> debug_folders);

  // Empty at the end. Stacks last as long as the File.
  std::vector<Event> next_batch();

  uint64_t bytes_read() const;
  const std::string& wanted_event() const { return wanted_event_; }
  const RecordedModules& modules() const { return modules_; }

  // These two are known by the first batch.
  target::KernelIdentity kernel() const;
  bool has_monotonic_times() const;

  // At the end: sets the events and the lost samples, and adds notes.
  void describe(profile::Run& run);

 private:
  struct Part {
    Part(File& file, size_t part) : index(part), records(file, part) {}

    size_t index;
    RecordStream records;
    uint64_t time_ns = 0;  // of its last record
  };

  struct Source {
    uint64_t samples = 0;
    bool is_wanted = true;
  };

  bool read_record();
  void read_perf_record(const Record& record);
  void read_kernel_record(const Record& record, Part& part);
  void keep(ParsedRecord& parsed, const Record& record, size_t source);
  void weigh(ParsedRecord& parsed, size_t source);
  void choose_sources();

  File& file_;
  const std::string wanted_event_;
  std::deque<Part> parts_;
  std::vector<Part*> unfinished_;  // a heap, with the part that lags most on top
  std::vector<Source> sources_;    // by event
  RecordedModules modules_;
  SampleWeights weights_;
  TimeOrder order_;
  SampleRepair repair_;
  std::vector<target::MappingInfo> kernel_mappings_;
  uint64_t last_time_ns_ = 0;
  uint64_t lost_records_ = 0;
  uint64_t lost_samples_ = 0;
  uint64_t damaged_ = 0;
  uint64_t unknown_ = 0;
  uint32_t first_unknown_type_ = 0;
  bool has_hardware_trace_ = false;
};

}  // namespace unspool::sources::perf_data
