#pragma once

#include <cstdint>

#include "local/permanent_modules.h"
#include "local/unloadable_modules.h"
#include "unwind/position.h"
#include "unwind/rule_cache.h"

namespace unspool::local {

// Hidden, so that the walker's loop reaches them without a load from the global offset table.
[[gnu::visibility("hidden")]] extern RuleCache rule_cache;
[[gnu::visibility("hidden")]] extern UnloadableModules unloadable_modules;

// This process's code, as one walk sees it.
class LiveCode {
 public:
  explicit LiveCode(bool uses_cache) : uses_cache_(uses_cache) {}

  [[gnu::always_inline]] PackedRule cached(uint64_t pc, bool interrupted) {
    if (!uses_cache_) return {};
    const PackedRule rule = rule_cache.find(pc, interrupted);
    const uint64_t instruction = interrupted ? pc : pc - 1;
    if ((rule.bits & PackedRule::unloadable) == 0 || confirmed_.contains(instruction)) [[likely]]
      return rule;
    return confirm(instruction) ? rule : PackedRule{};
  }

  // `like` is a rule that cached() has just given.
  template <unsigned Shift>
  auto similar_rules(PackedRule like) const {
    const LoadedRange range = (like.bits & PackedRule::unloadable) != 0
                                  ? confirmed_
                                  : LoadedRange{0, (uint64_t{1} << RuleCache::address_bits) - 1};
    return [like, first = range.start + 1, size = range.end - range.start](uint64_t pc, uint32_t& bits) {
      return rule_cache.find_similar<Shift>(pc, like, bits) && pc - first < size;
    };
  }

  void cache(uint64_t pc, PackedRule rule) {
    if (!uses_cache_ || !select((rule.bits & PackedRule::interrupted) != 0 ? pc : pc - 1) ||
        lifetime_ == Lifetime::unknown)
      return;
    rule_cache.insert(pc, {rule.bits | (lifetime_ == Lifetime::admitted ? PackedRule::unloadable : 0)});
  }

  static uint64_t epoch() { return unloadable_modules.epoch(); }

  bool must_revisit(uint64_t callee, PackedRule caller) const {
    return (caller.bits & PackedRule::unloadable) != 0 && !confirmed_.contains(callee - 1);
  }

  CodeSite locate(uint64_t address) {
    if (!select(address)) [[unlikely]]
      return {.executable = is_generated(address)};
    if (!segment_.contains(address)) [[unlikely]]
      segment_ = module_->image.code_at(address);
    return {!segment_.empty(), segment_, module_->image.bias(), module_->program_entry};
  }

  TableLookup find_row(uint64_t address, Row& row);

 private:
  enum class Lifetime : uint8_t { permanent, admitted, unknown };

  // Whether the cache's rules for the library at `address` are its own.
  bool confirm(uint64_t address);

  // Makes the module at `address` the current one, if there is one.
  bool select(uint64_t address) { return (module_ != nullptr && module_->code.contains(address)) || discover(address); }
  static bool is_generated(uint64_t address);
  bool discover(uint64_t address);
  bool discover_library(uint64_t address);
  bool use_scratch(uint64_t address, Lifetime lifetime);

  const bool uses_cache_;
  Lifetime lifetime_ = Lifetime::unknown;  // of the current module
  LoadedRange confirmed_;
  const Module* module_ = nullptr;
  Region segment_;  // the one last located
  union Scratch {
    Scratch() {}  // NOLINT(modernize-use-equals-default): a warm walk never needs it, and must not pay to clear it
    Module module;
  } scratch_;  // for a module that may not outlast this walk
};

}  // namespace unspool::local
