#include "agent/watcher.h"

#include <utility>

#include "sources/live/running_processes.h"

namespace unspool::agent {

Watcher::Watcher(const sources::Scope& scope, uint32_t frequency_hz, symbols::FrameNamer::FindKernelFunction kernel,
                 store::WindowMaker& maker)
    : scope_(scope),
      maker_(maker),
      cgroups_(scope.path),
      collector_(builder_, host_,
                 {.period_ns = second / frequency_hz,
                  .on_user_stack = [this](const sources::Event& event, const target::Unwound&) { label_sample(event); },
                  .may_miss_execs = !scope.path.empty()}),
      namer_(symbols::FrameNamer::Files::unidentified, std::move(kernel)) {}

void Watcher::describe_running_processes() {
  std::vector<sources::Event> events;
  for (const pid_t pid : sources::list_processes(scope_)) sources::describe_process(pid, events);
  collector_.add(std::move(events), 0);
}

void Watcher::add(std::vector<sources::Event> events, uint64_t complete_until) {
  collector_.add(std::move(events), complete_until);
  count_samples();
}

void Watcher::label_sample(const sources::Event& event) {
  labels_.emplace_back(collector_.program_of(event.pid, event.tid),
                       cgroups_.find(std::get<sources::Sampled>(event.what).cgroup_id));
}

void Watcher::count_samples() {
  std::vector<profile::Sample>& samples = builder_.profile().samples;
  for (size_t i = 0; i < samples.size(); ++i) maker_.add(labels_[i].first, labels_[i].second, samples[i]);
  samples.clear();
  labels_.clear();
  row_count_ =
      builder_.profile().stacks.size() + 4 * (builder_.profile().frames.size() + builder_.profile().threads.size());
}

store::Rows Watcher::finish_window(store::SampleRow window, bool is_last) {
  if (is_last) {
    collector_.finish(now_ns());
  } else {
    collector_.catch_up();
  }
  count_samples();
  namer_.name_new_frames(builder_, collector_.origins());
  host_.store().give_back_pages();
  if (first_module_count_ == 0) first_module_count_ = host_.store().modules().size();
  window.lost += collector_.tally().lost - std::exchange(lost_before_, collector_.tally().lost);
  return maker_.finish(builder_.profile(), std::move(window));
}

bool Watcher::has_grown_large() const {
  constexpr size_t most_rows = 1 << 18;
  constexpr size_t most_new_modules = 128;
  return row_count_ > most_rows ||
         (first_module_count_ > 0 && host_.store().modules().size() > first_module_count_ + most_new_modules);
}

}  // namespace unspool::agent
