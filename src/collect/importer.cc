#include "collect/importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "support/descriptor_limit.h"
#include "support/failure.h"
#include "support/status_line.h"

namespace unspool::collect {
namespace {

std::string progress_text(uint64_t bytes_read, uint64_t total_bytes, uint64_t samples) {
  constexpr uint64_t megabyte = 1'000'000;
  if (total_bytes == 0) return fmt::format("unspool: read {} MB, {} samples", bytes_read / megabyte, samples);
  return fmt::format("unspool: read {}% of {} MB, {} samples", bytes_read * 100 / total_bytes, total_bytes / megabyte,
                     samples);
}

}  // namespace

void Importer::run() {
  constexpr uint64_t samples_per_flush = 100'000;
  raise_descriptor_limit();
  StatusLine status;
  uint64_t end_ns = 0;
  uint64_t flushed = 0;
  for (std::vector<sources::Event> batch; !(batch = reader_.next_batch()).empty();) {
    for (const sources::Event& event : batch) {
      if (std::holds_alternative<sources::Sampled>(event.what)) end_ns = std::max(end_ns, event.time_ns);
    }
    collector_.add(batch);
    const uint64_t samples = collector_.counts().samples;
    if (samples >= flushed + samples_per_flush) {
      collector_.flush();
      flushed = samples;
    }
    if (status.is_due()) status.show(progress_text(reader_.bytes_read(), file_.record_bytes(), samples));
  }
  describe_run(end_ns);
}

void Importer::describe_run(uint64_t end_ns) {
  const sources::perf_data::Description& description = file_.description();
  profile::Profile& profile = collector_.profile();
  profile::Run& run = profile.run;
  run.notes = file_.warnings();
  reader_.describe(run);
  if (collector_.counts().samples == 0) {
    if (run.lost > 0) run.notes.push_back(fmt::format("All {} were lost.", run.lost));
    if (run.notes.empty())
      run.notes.emplace_back(
          "The target ended too soon, or the event never happened. Record for longer, or at a higher rate.");
    const std::string& event = reader_.wanted_event();
    throw Failure("{} holds no samples{}. {}", file_.name(), event.empty() ? "" : " of " + event,
                  fmt::join(run.notes, " "));
  }
  std::set<std::pair<std::string, std::string>> used;
  for (const profile::Module& module : profile.modules) used.emplace(module.path, module.build_id);
  for (std::string& note : reader_.modules().notes(std::move(used))) run.notes.push_back(std::move(note));
  collector_.note_what_was_not_read();
  run.target = description.command_line;
  run.engine = "perf.data";
  run.duration_ns = end_ns - collector_.start_ns();
  const uint64_t written_ns = file_.written_unix_ns();
  run.start_unix_ns = description.clock_to_unix_ns ? collector_.start_ns() + *description.clock_to_unix_ns
                                                   : written_ns - std::min(written_ns, run.duration_ns);
}

}  // namespace unspool::collect
