#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "sources/engine.h"

namespace unspool::sources {

class BpfCopier;

// Copies the stack of a thread whose process dies of a fault, beside an engine that uses BPF. It has ring buffers of
// its own, so a flood of samples cannot push a crash out.
class CrashWatcher {
 public:
  // Watches only a command or named processes, with what they start. It does not throw: a recording can do without it.
  CrashWatcher(const Scope& scope, const Engine& engine);
  CrashWatcher(const CrashWatcher&) = delete;
  CrashWatcher& operator=(const CrashWatcher&) = delete;
  ~CrashWatcher();

  // As those of Engine.
  void add_descriptor(std::vector<int>& descriptors) const;
  void drain(std::vector<Event>& events);
  void copy_at_ticks(pid_t pid, const TickLayout& layout) const;
  void describe(profile::Run& run) const;

 private:
  std::unique_ptr<BpfCopier> copier_;
  std::string refusal_;
};

}  // namespace unspool::sources
