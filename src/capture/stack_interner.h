#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "process/unwinder.h"
#include "profile/builder.h"

namespace unspool::capture {

// Turns unwound frames into the profile's modules, frames and stacks.
class StackInterner {
 public:
  // A thread's previous stack, outermost first. Most of it recurs in the next, and needs no hashing then.
  struct Memory {
    struct Entry {
      uint64_t offset;
      profile::ModuleId module;
      profile::StackId stack;
      Method method;
    };
    std::vector<Entry> entries;
  };

  explicit StackInterner(profile::Builder& builder) : builder_(builder) {}

  // Both lists are innermost first.
  profile::StackId intern(std::span<const process::FoundFrame> user, std::span<const uint64_t> kernel, Memory& memory);

  // The same stack under a last frame [off-cpu].
  profile::StackId off_cpu(profile::StackId stack);

  // By ModuleId; null where there is no file.
  std::span<process::Binary* const> binaries() const { return binaries_; }

 private:
  profile::ModuleId module_of(const process::Mapping* mapping);
  profile::ModuleId special_module(profile::ModuleId& id, profile::ModuleKind kind, const char* name);

  profile::Builder& builder_;
  std::vector<process::Binary*> binaries_;
  std::vector<profile::ModuleId> by_store_index_;
  profile::ModuleId kernel_ = profile::no_id;
  profile::ModuleId generated_ = profile::no_id;
  profile::ModuleId off_cpu_ = profile::no_id;
  profile::ModuleId missing_ = profile::no_id;
  profile::ModuleId unknown_ = profile::no_id;
};

}  // namespace unspool::capture
