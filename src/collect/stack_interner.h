#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "binary/origin.h"
#include "profile/builder.h"
#include "target/stack.h"

namespace unspool::collect {

// The thread and the only frame of CPU time that the engine could not sample.
constexpr const char* unsampled_name = "[unsampled]";

// Turns unwound frames into the profile's modules, frames and stacks.
class StackInterner {
 public:
  // A thread's previous stack, outermost first. Most of it recurs in the next, and needs no hashing then.
  struct ThreadCache {
    struct Entry {
      uint64_t offset;
      profile::ModuleId module;
      profile::StackId stack;
      Method method;
      bool is_late;
    };
    std::vector<Entry> entries;
  };

  struct Process {
    uint32_t pid;
    const target::AddressSpace& space;
    profile::ModuleId& generated_code;  // no_id until that is first sampled
  };

  explicit StackInterner(profile::Builder& builder) : builder_(builder) {}

  // `kernel` is the pc, then return addresses.
  profile::StackId intern(const Process& process, const target::Stack& user, std::span<const uint64_t> kernel,
                          ThreadCache& cache);

  // For when the builder has started again.
  void clear();

  // The stack of the one frame [unsampled].
  profile::StackId unsampled();

  // By ModuleId.
  std::span<const binary::Origin> origins() const { return origins_; }

 private:
  profile::ModuleId file_module(const target::Module& module);
  profile::ModuleId generated_module(const Process& process);
  profile::ModuleId runtime_module(const target::ManagedFrame& frame);
  profile::ModuleId special_module(profile::ModuleId& id, profile::ModuleKind kind, const char* name);

  profile::Builder& builder_;
  std::vector<binary::Origin> origins_;
  std::unordered_map<uint64_t, profile::ModuleId> files_;  // by their index in the module store
  std::vector<profile::Builder::WantedFrame> new_frames_;  // of the present stack, beyond those that recur
  std::vector<std::pair<size_t, const target::ManagedFrame*>> new_managed_;  // among them, with their indexes
  struct SpecialModules {
    profile::ModuleId kernel = profile::no_id;
    profile::ModuleId unsampled = profile::no_id;
    profile::ModuleId missing = profile::no_id;
    profile::ModuleId unknown = profile::no_id;
    std::vector<std::pair<const char*, profile::ModuleId>> runtimes;  // by their paths' addresses
  } special_;
};

}  // namespace unspool::collect
