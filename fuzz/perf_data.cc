// A perf.data in the file or the pipe form, up to its events in order, and the rewriting of its samples. The files that
// it names are not opened.

#include <sys/mman.h>
#include <unistd.h>

#include "input.h"
#include "sources/perf_data/chain_rewriter.h"
#include "sources/perf_data/event_reader.h"

namespace unspool::fuzz {
namespace {

using namespace sources;
using namespace sources::perf_data;

void read_events(File& file) {
  EventReader reader(file, "");
  for (std::vector<Event> batch; !(batch = reader.next_batch()).empty();) {
    for (const Event& event : batch) {
      if (const auto* sample = std::get_if<Sampled>(&event.what)) touch(text_of(sample->user.stack));
    }
  }
  profile::Run run;
  reader.describe(run);
  file.description().events.named("cpu-clock");
}

void rewrite_samples(File& file) {
  constexpr uint64_t addresses[] = {0x1000, 0x2000};
  const Description& description = file.description();
  RecordStream records(file, 0);
  while (const std::optional<Record> record = records.next()) {
    touch(text_of(record->payload));
    if (record->type != PERF_RECORD_SAMPLE) continue;
    if (const std::optional<size_t> source = description.events.source_of(record->bytes)) {
      const RecordLayout layout = RecordLayout::of(description.events[*source].attribute, description.machine);
      rewrite_sample(record->bytes, layout, {addresses, Ending::stack_unreadable});
    }
  }
}

}  // namespace

void fuzz(Input& input) {
  const Descriptor copy(memfd_create("input", MFD_CLOEXEC));
  require(write_all(copy.get(), text_of(input.whole())), "the input can be put in a file");
  File file(fmt::format("/proc/self/fd/{}", copy.get()));
  read_events(file);
  rewrite_samples(file);
}

}  // namespace unspool::fuzz
