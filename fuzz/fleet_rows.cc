// A store's rows, up to the profile that they make. The parts: modules; frames; stacks; packed stacks; watches;
// samples.

#include "input.h"
#include "store/fleet/packed_stack.h"
#include "store/fleet/row_binary.h"
#include "store/fleet/totals.h"

namespace unspool::fuzz {
namespace {

using namespace store;

template <class Row>
std::vector<Row> next_rows(Input& input) {
  std::vector<Row> rows = decode<Row>(text_of(input.next_part()));
  const std::string bytes = encode(rows);
  require(encode(decode<Row>(bytes)) == bytes, "rows are read as they were written");
  return rows;
}

}  // namespace

void fuzz(Input& input) {
  Totals totals;
  totals.modules = next_rows<ModuleRow>(input);
  totals.frames = next_rows<FrameRow>(input);
  for (const StackRow& stack : next_rows<StackRow>(input)) totals.stacks.add(pack(stack));
  for (const PackedStack& packed : next_rows<PackedStack>(input)) totals.stacks.add(packed);
  totals.watches.of_waits = totals.watches.all = next_rows<Watch>(input);
  for (const Watch& watch : totals.watches.all) totals.counts.include_window(watch.time, 0);
  RowLabels labels;
  Query query = {.by = "pod"};
  for (const SampleRow& row : next_rows<SampleRow>(input)) {
    require_well_formed(row.label_keys.size() == row.label_values.size(), "sample");
    query.from = row.window;
    totals.counts.include_window(row.time, row.duration_ms);
    totals.counts.add({row.executable, row.frequency_hz, row.lost > 0, labels.find(row, query.by)}, row.time,
                      row.stacks, row.counts);
  }
  const profile::Profile profile = make_profile(std::move(totals), query);
  const profile::Coverage& coverage = profile.run.coverage.value();
  require(coverage.bins.size() <= Counts::most_bins, "the bins are few");
  for (const profile::Stack& stack : profile.stacks)
    require(stack.frame < profile.frames.size(), "a stack has a frame");
  for (const profile::Frame& frame : profile.frames) row_of(frame, profile, 0, final);
  uint64_t room = INT64_MAX;
  for (const profile::Sample& sample : profile.samples) {
    require(sample.count <= sample.weight && sample.weight <= room, "a recording can hold the sum of the weights");
    require(sample.time_ns < coverage.bins.size() * coverage.bin_ns, "a sample is in a bin");
    room -= sample.weight;
  }
}

}  // namespace unspool::fuzz
