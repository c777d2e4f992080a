#pragma once

// What engines report, in terms that do not depend on the engine.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "process/module_store.h"
#include "process/procfs.h"
#include "process/snapshot.h"

namespace unspool::capture {

struct Sampled {
  bool in_kernel = false;
  std::vector<uint64_t> kernel_frames;  // the pc, then return addresses
  process::Snapshot user;
  std::unique_ptr<uint8_t[]> stack_storage;

  // Copies the stack out of the buffer that it was parsed from.
  void keep_stack();
};

struct Mapped {
  process::MappingInfo mapping;
  process::Module* module = nullptr;  // set by the collector
};

struct Renamed {
  std::string name;
  bool by_exec = false;
};

// A new thread or process.
struct Forked {
  uint32_t parent_pid = 0;
  uint32_t parent_tid = 0;
};

struct Exited {};

struct Lost {
  uint64_t count = 0;
};

struct Event {
  uint64_t time_ns = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::variant<std::monostate, Sampled, Mapped, Renamed, Forked, Exited, Lost> what;
};

inline void Sampled::keep_stack() {
  stack_storage = std::make_unique_for_overwrite<uint8_t[]>(user.stack.size);
  std::copy_n(user.stack.data, user.stack.size, stack_storage.get());
  user.stack.data = stack_storage.get();
}

}  // namespace unspool::capture
