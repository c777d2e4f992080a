#include "sources/bpf/crash_watcher.h"

#include <utility>

#include "sources/bpf/bpf_copier.h"
#include "sources/live/running_processes.h"
#include "support/failure.h"

namespace unspool::sources {

CrashWatcher::CrashWatcher(const Scope& scope, const Engine& engine) {
  profile::Run run;
  engine.describe(run);
  if (run.engine != "bpf" || scope.pids.empty()) return;
  try {
    copier_ = std::make_unique<BpfCopier>(scope.kind == Scope::Kind::command ? scope.pids : list_processes(scope));
  } catch (const Failure& failure) {
    refusal_ = failure.what();
  }
}

CrashWatcher::~CrashWatcher() = default;

void CrashWatcher::add_descriptor(std::vector<int>& descriptors) const {
  if (copier_) descriptors.push_back(copier_->descriptor());
}

void CrashWatcher::drain(std::vector<Event>& events) {
  if (!copier_) return;
  copier_->drain([&](ParsedRecord record, int /*cpu*/) { events.push_back(std::move(record.event)); });
}

void CrashWatcher::copy_at_ticks(pid_t pid, const TickLayout& layout) const {
  if (copier_) copier_->copy_at_ticks(pid, layout);
}

void CrashWatcher::describe(profile::Run& run) const {
  if (!refusal_.empty()) add_note(run, "A crash would have no stack: {}.", refusal_);
  if (const uint64_t lost = copier_ ? copier_->lost() : 0) add_note(run, "Crashes whose stacks were lost: {}.", lost);
}

}  // namespace unspool::sources
