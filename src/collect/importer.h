#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "collect/collector.h"
#include "profile/builder.h"
#include "sources/perf_data/event_reader.h"
#include "sources/perf_data/file.h"
#include "sources/perf_data/recorded_host.h"
#include "target/kernel_identity.h"

namespace unspool::collect {

struct ImportOptions {
  std::string event;  // empty for all together
  std::string sysroot;
  CollectorOptions collector;  // a sample's origin is that of its Record
  std::vector<std::string> debug_folders;
};

// Unwinds the samples of a perf.data into a profile, whose frames are left to be named.
class Importer {
 public:
  Importer(sources::perf_data::File& file, const ImportOptions& options);

  // Calls `after_batch`, if given, each time that some samples were added; it may take them out of the profile. Fills
  // in the profile's `run` at the end. Throws Failure, with the reason, if there was no sample.
  void run(const std::function<void()>& after_batch = {});

  profile::Builder& builder() { return builder_; }
  std::span<const binary::Origin> origins() const { return collector_.origins(); }  // by module id

  // Known by the first batch.
  target::KernelIdentity kernel() const;

 private:
  void count_time_from_start(size_t first_new_sample);
  void describe_run();

  sources::perf_data::File& file_;
  sources::perf_data::EventReader reader_;
  sources::perf_data::RecordedHost host_;
  profile::Builder builder_;
  Collector collector_;
  std::optional<uint64_t> start_ns_;
  uint64_t end_ns_ = 0;
};

}  // namespace unspool::collect
