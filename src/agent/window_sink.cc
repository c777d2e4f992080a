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
  const profile::LabelReader cgroup(profile, profile::cgroup_label);
  for (const profile::Sample& sample : profile.samples) {
    windows_.add(program_of(profile.threads[sample.thread]), cgroups_.find(cgroup.of(sample).value_or(0)), sample);
  }
  profile.samples.clear();
  profile.labels.clear();
}

}  // namespace unspool::agent
