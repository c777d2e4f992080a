#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collect/collector.h"
#include "sources/perf_data/event_reader.h"
#include "sources/perf_data/file.h"

namespace unspool::collect {

struct ImportOptions {
  std::string event;  // empty for all
  std::string sysroot;
  CollectorOptions collector;
  std::vector<std::string> debug_folders;
};

// Unwinds the samples of a perf.data into a sink.
class Importer {
 public:
  Importer(sources::perf_data::File& file, const ImportOptions& options, profile::Sink& sink)
      : file_(file),
        reader_(file, options.event, options.sysroot, options.debug_folders),
        collector_({}, sink, options.collector) {}

  // Leaves the last flush to the caller. Throws Failure, with the reason, if there was no sample.
  void run();

  const sources::perf_data::EventReader& reader() const { return reader_; }
  Collector& collector() { return collector_; }

 private:
  void describe_run(uint64_t end_ns);

  sources::perf_data::File& file_;
  sources::perf_data::EventReader reader_;
  Collector collector_;
};

}  // namespace unspool::collect
