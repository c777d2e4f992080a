#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "capture/collector.h"
#include "capture/perf_data/event_reader.h"
#include "capture/perf_data/file.h"
#include "capture/perf_data/recorded_host.h"
#include "process/kernel_identity.h"
#include "profile/builder.h"

namespace unspool::capture::perf_data {

struct ImportOptions {
  std::string event;  // empty for all together
  std::string sysroot;
  CollectorOptions collector;  // a sample's origin is that of its Record
};

// Unwinds the samples of a perf.data into a profile, whose frames are left to be named.
class Importer {
 public:
  Importer(File& file, const ImportOptions& options);

  // Calls `after_batch`, if given, each time that some samples were added; it may take them out of the profile. Fills
  // in the profile's `run` at the end. Throws Failure, with the reason, if there was no sample.
  void run(const std::function<void()>& after_batch = {});

  profile::Builder& builder() { return builder_; }
  std::span<const process::Origin> origins() const { return collector_.origins(); }  // by module id

  // Known by the first batch.
  process::KernelIdentity kernel() const;

 private:
  void count_time_from_start(size_t first_new_sample);
  void describe_run();

  File& file_;
  EventReader reader_;
  RecordedHost host_;
  profile::Builder builder_;
  Collector collector_;
  std::optional<uint64_t> start_ns_;
  uint64_t end_ns_ = 0;
};

}  // namespace unspool::capture::perf_data
