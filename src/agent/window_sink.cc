#include "agent/window_sink.h"

#include "profile/labels.h"
#include "support/text.h"

namespace unspool::agent {
namespace {

// The kernel's own threads have no program, and are named as in "kworker/3:1".
std::string program_of(const profile::Thread& thread) {
  if (!thread.executable.empty()) return std::string(base_name(thread.executable));
  return thread.name.empty() ? "[unknown]" : thread.name.substr(0, thread.name.find('/', 1));
}

}  // namespace

void WindowSink::flush(profile::Profile& profile) {
  constexpr size_t most_held = 1 << 15;
  const profile::LabelReader cgroup_id(profile, profile::cgroup_label);
  const std::vector<bool> is_generated = generated_code_.watch(profile, collector_.origins());
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    const profile::Sample& sample = profile.samples[i];
    const std::string& cgroup = cgroups_.find(cgroup_id.of(sample).value_or(0), collector_.start_ns() + sample.time_ns);
    if (is_generated[i]) {
      held_.push_back(sample);
      held_cgroups_.push_back(&cgroup);
    } else {
      add(sample, cgroup);
    }
  }
  profile.samples.clear();
  profile.labels.clear();
  if (held_.size() >= most_held) name_generated_code();
}

void WindowSink::name_generated_code() {
  generated_code_.name_samples(collector_.builder(), collector_.origins(), held_, collector_.start_ns());
  for (size_t i = 0; i < held_.size(); ++i) add(held_[i], *held_cgroups_[i]);
  held_.clear();
  held_cgroups_.clear();
}

void WindowSink::add(const profile::Sample& sample, const std::string& cgroup) {
  windows_.add(program_of(collector_.profile().threads[sample.thread]), cgroup, sample);
}

}  // namespace unspool::agent
