#include "agent/otlp_requests.h"

#include <optional>

#include "profile/otlp/message.h"
#include "store/fleet/cgroup_labels.h"
#include "store/fleet/row_binary.h"
#include "support/clock.h"

namespace unspool::agent {

namespace otlp = profile::otlp;

std::deque<OtlpRequest> OtlpRequestMaker::make(store::LocalStore& store, const store::LocalStore::Window& window,
                                               size_t most_bytes) {
  constexpr size_t most_sample_entries = 16'000;  // Pyroscope's default for a profile
  if (chapter_.load(store, window)) namer_.forget_profile();
  if (!last_old_window_) last_old_window_ = store.newest_window();
  namer_.name_new_frames(chapter_.builder(), /*needs_debug_file=*/window.id > *last_old_window_);

  std::deque<OtlpRequest> requests;
  std::optional<otlp::Message> message;
  const auto finish = [&] {
    if (message) requests.back().body = message->bytes();
    message.reset();
  };
  const auto add = [&](const store::SampleRow& row, const profile::Event& event) {
    store::require_well_formed(row.stacks.size() == row.counts.size(), "sample");
    const otlp::Series series = {resource_of(row), event, row.time * second, row.duration_ms * millisecond};
    for (size_t i = 0; i < row.stacks.size(); ++i) {
      const bool starts_request = !message;
      if (!message) {
        message.emplace().read_from(chapter_.builder().profile());
        requests.push_back({.time = row.time});
      }
      if (starts_request || i == 0) message->start_series(series);
      profile::Sample sample = chapter_.sample_of(row.stacks[i]);
      sample.count = row.counts[i];
      sample.weight = sample.count * event.period;
      message->add(sample);
      requests.back().samples += event.is_wait() ? 0 : sample.count;
      requests.back().has_waits |= event.is_wait();
      if (message->size() >= most_bytes || message->sample_entries() >= most_sample_entries) finish();
    }
  };
  for (const store::SampleRow& row : window.rows.samples)
    add(row, profile::Event::cpu_time("cpu-clock", row.frequency_hz));
  for (const store::SampleRow& row : window.rows.waits) add(row, profile::Event::off_cpu(row.frequency_hz));
  finish();
  return requests;
}

otlp::Attributes OtlpRequestMaker::resource_of(const store::SampleRow& row) const {
  store::require_well_formed(row.label_keys.size() == row.label_values.size(), "sample");
  const store::CgroupLabels place(row.cgroup);
  std::map<std::string, std::string> labels = {
      {"host", row.host}, {"executable", row.executable}, {"cgroup", row.cgroup}};
  for (const std::string_view key : store::CgroupLabels::keys) labels.emplace(key, *place.find(key));
  for (size_t i = 0; i < row.label_keys.size(); ++i) labels[row.label_keys[i]] = row.label_values[i];
  return resources_.of(labels);
}

}  // namespace unspool::agent
