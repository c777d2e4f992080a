#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "binary/origin.h"
#include "profile/builder.h"
#include "target/unwinder.h"

namespace unspool::collect {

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

  // Both lists are innermost first. `space` is that of the process.
  profile::StackId intern(uint32_t pid, const target::AddressSpace& space, std::span<const target::FoundFrame> user,
                          std::span<const uint64_t> kernel, Memory& memory);

  // For when the id has come to mean another program.
  void forget_process(uint32_t pid) { generated_.erase(pid); }

  // The same stack under a last frame [off-cpu].
  profile::StackId off_cpu(profile::StackId stack);

  // The stack of the one frame [unsampled].
  profile::StackId unsampled();

  // By ModuleId.
  std::span<const binary::Origin> origins() const { return origins_; }

 private:
  profile::ModuleId file_module(const target::Module& module);
  profile::ModuleId generated_module(uint32_t pid, const target::AddressSpace& space);
  profile::ModuleId special_module(profile::ModuleId& id, profile::ModuleKind kind, const char* name);

  profile::Builder& builder_;
  std::vector<binary::Origin> origins_;
  std::vector<profile::ModuleId> by_store_index_;
  std::unordered_map<uint32_t, profile::ModuleId> generated_;  // by process
  profile::ModuleId kernel_ = profile::no_id;
  profile::ModuleId off_cpu_ = profile::no_id;
  profile::ModuleId unsampled_ = profile::no_id;
  profile::ModuleId missing_ = profile::no_id;
  profile::ModuleId unknown_ = profile::no_id;
};

}  // namespace unspool::collect
