#include "collect/importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "collect/table_notes.h"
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

Importer::Importer(sources::perf_data::File& file, const ImportOptions& options)
    : file_(file),
      reader_(file, options.event),
      host_(file, options.sysroot, options.debug_folders),
      collector_(builder_, host_, options.collector) {}

void Importer::run(const std::function<void()>& after_batch) {
  allow_many_descriptors();
  StatusLine status;
  for (bool is_last = false; !is_last;) {
    std::vector<sources::Event> batch = reader_.next_batch();
    is_last = batch.empty();
    for (const sources::Event& event : batch) {
      if (!start_ns_ && std::holds_alternative<sources::Sampled>(event.what)) start_ns_ = event.time_ns;
      if (std::holds_alternative<sources::Sampled>(event.what)) end_ns_ = std::max(end_ns_, event.time_ns);
    }
    const size_t first_new_sample = builder_.profile().samples.size();
    collector_.add(std::move(batch), UINT64_MAX);
    if (is_last) collector_.finish(end_ns_);
    count_time_from_start(first_new_sample);
    if (after_batch) after_batch();
    if (status.is_due())
      status.show(progress_text(reader_.bytes_read(), file_.record_bytes(), collector_.tally().samples));
  }
  describe_run();
}

void Importer::count_time_from_start(size_t first_new_sample) {
  for (profile::Sample& sample : std::span(builder_.profile().samples).subspan(first_new_sample)) {
    sample.time_ns -= std::min(sample.time_ns, start_ns_.value_or(0));
  }
}

target::KernelIdentity Importer::kernel() const {
  target::KernelIdentity kernel = {.release = file_.description().kernel_release,
                                   .mappings = reader_.kernel_mappings()};
  kernel.build_id = host_.build_id_of(std::string(target::kernel_path));
  for (const target::MappingInfo& mapping : kernel.mappings) {
    if (mapping.path.starts_with(target::kernel_path) && !mapping.build_id.empty()) kernel.build_id = mapping.build_id;
  }
  if (const std::string folder = binary::perf_cache_folder(kernel.build_id); !folder.empty())
    kernel.saved_symbols = folder + "/kallsyms";
  return kernel;
}

void Importer::describe_run() {
  const sources::perf_data::Description& description = file_.description();
  profile::Run& run = builder_.profile().run;
  run.notes = file_.warnings();
  reader_.describe(run);
  if (!start_ns_) {
    if (run.lost > 0) run.notes.push_back(fmt::format("All {} were lost.", run.lost));
    if (run.notes.empty())
      run.notes.emplace_back(
          "The target ended too soon, or the event never happened. Record for longer, or at a higher rate.");
    throw Failure("{} holds no samples{}. {}", file_.name(), run.event.empty() ? "" : " of " + run.event,
                  fmt::join(run.notes, " "));
  }
  std::set<std::pair<std::string, std::string>> used;
  for (const profile::Module& module : builder_.profile().modules) used.emplace(module.path, module.build_id);
  for (std::string& note : host_.notes(std::move(used))) run.notes.push_back(std::move(note));
  note_ignored_tables(collector_.origins(), builder_.profile());
  run.target = description.command_line;
  run.engine = "perf.data";
  run.duration_ns = end_ns_ - *start_ns_;
  const uint64_t written_ns = file_.written_unix_ns();
  run.start_unix_ns = description.clock_to_unix_ns ? *start_ns_ + *description.clock_to_unix_ns
                                                   : written_ns - std::min(written_ns, run.duration_ns);
}

}  // namespace unspool::collect
