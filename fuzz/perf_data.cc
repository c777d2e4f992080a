// A perf.data in the file or the pipe form, up to its profile, and the rewriting of its samples.

#include "collect/importer.h"
#include "files.h"
#include "input.h"
#include "profile/sample_merger.h"
#include "sources/perf_data/chain_rewriter.h"
#include "sources/perf_data/record_stream.h"

namespace unspool::fuzz {
namespace {

using namespace sources;
using namespace sources::perf_data;

void read_profile(File& file) {
  profile::SampleMerger sink;
  collect::Importer importer(file, {}, sink);
  importer.run();
  const profile::Profile& profile = importer.collector().profile();
  for (const profile::Sample& sample : profile.samples)
    require(sample.event < profile.run.events.size(), "a sample's event is described");
}

void rewrite_samples(File& file) {
  const target::Stack stack = {{{0x1000}, {0x2000}}, Ending::stack_unreadable};
  const Description& description = file.description();
  RecordStream records(file, 0);
  while (const std::optional<Record> record = records.next()) {
    touch(text_of(record->payload));
    if (record->type != PERF_RECORD_SAMPLE) continue;
    if (const std::optional<size_t> source = description.events.source_of(record->bytes)) {
      const RecordLayout layout = RecordLayout::of(description.events[*source].attribute, description.machine);
      rewrite_sample(record->bytes, layout, stack);
    }
  }
}

}  // namespace

void fuzz(Input& input) {
  const Descriptor copy = memory_file(text_of(input.whole()));
  File file(path_in_proc(copy));
  read_profile(file);
  rewrite_samples(file);
}

}  // namespace unspool::fuzz
