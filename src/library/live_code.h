#pragma once

#include <algorithm>
#include <cstdint>

#include "library/permanent_modules.h"
#include "library/system.h"
#include "library/unloadable_modules.h"
#include "library/workspace.h"
#include "unwind/arch/architectures.h"
#include "unwind/arch/registers.h"
#include "unwind/bytes/sanitizers.h"
#include "unwind/interfaces.h"
#include "unwind/rule_cache.h"

namespace unspool::library {

// Hidden, so that the walker's loop reaches them without a load from the global offset table.
[[gnu::visibility("hidden")]] extern RuleCache rule_cache;
[[gnu::visibility("hidden")]] extern UnloadableModules unloadable_modules;

// This process's code, as one walk sees it.
class LiveCode {
 public:
  explicit LiveCode(bool uses_cache) : uses_cache_(uses_cache) {}
  LiveCode(const LiveCode&) = delete;
  LiveCode& operator=(const LiveCode&) = delete;
  ~LiveCode() {
    if (workspace_ != nullptr) [[unlikely]]
      release_workspace(workspace_);
  }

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

  // A step spends its time waiting for a rule from the processor's outer caches. Meanwhile, each word a little further
  // up that could be a return address has its rule fetched. Frames are aligned to 16 bytes, so that is every second
  // word. The scan keeps to the page of `slot`, which has just been read: a frame may hold a guard page.
  [[gnu::always_inline]] static uint64_t prefetch_rules_above(uint64_t slot, uint64_t scanned) {
    if (is_sanitized) return scanned;
    constexpr uint64_t lead = 256;
    constexpr uint64_t length = 128;
    const uint64_t last_start = page_of(slot) + page_size - length + sizeof(uint64_t);
    const uint64_t start = std::min(std::max(scanned, slot + lead), last_start);
#pragma GCC unroll 8
    for (uint64_t offset = 0; offset < length; offset += 16) {
      rule_cache.prefetch(HostArch::strip_return_address(word_at(start + offset)));
    }
    return start + length;
  }

  void cache(uint64_t pc, PackedRule rule) {
    const uint64_t instruction = (rule.bits & PackedRule::interrupted) != 0 ? pc : pc - 1;
    if (!uses_cache_) return;
    if (has_link_register<HostArch> && is_anonymous_trampoline(instruction)) return rule_cache.insert(pc, rule);
    if (!select(instruction) || lifetime_ == Lifetime::unknown) return;
    rule_cache.insert(pc, {rule.bits | (lifetime_ == Lifetime::registered ? PackedRule::unloadable : 0)});
  }

  static uint64_t epoch() { return unloadable_modules.epoch(); }

  bool must_revisit(uint64_t callee, PackedRule caller) const {
    return (caller.bits & PackedRule::unloadable) != 0 && !confirmed_.contains(callee - 1);
  }

  CodeSite locate(uint64_t address) {
    if (!select(address)) [[unlikely]]
      return has_link_register<HostArch> ? locate_outside_modules(address)
                                         : CodeSite{.executable = is_generated(address)};
    if (!segment_.contains(address)) [[unlikely]]
      segment_ = module_->image.code_at(address);
    return {!segment_.empty(), segment_, module_->image.bias(), module_->program_entry};
  }

  TableLookup find_row(uint64_t address, Row& row) {
    if (!select(address) || !has_workspace()) return {};
    if (module_ == &workspace_->module && !scratch_has_tables_) [[unlikely]]
      find_tables();
    return search_tables(address, row);
  }

  SearchSpace<HostArch>* search_space() { return has_workspace() ? &workspace_->search : nullptr; }

 private:
  enum class Lifetime : uint8_t { permanent, registered, unknown };

  bool has_workspace() { return workspace_ != nullptr || (workspace_ = claim_workspace()) != nullptr; }

  // Whether the cache's rules for the library at `address` are its own.
  bool confirm(uint64_t address);

  // Makes the module at `address` the current one, if there is one.
  bool select(uint64_t address) { return (module_ != nullptr && module_->code.contains(address)) || discover(address); }
  static bool is_generated(uint64_t address);
  static CodeSite locate_outside_modules(uint64_t address);
  static bool is_anonymous_trampoline(uint64_t address);
  bool discover(uint64_t address);
  bool discover_library(uint64_t address);
  bool discover_mapping(uint64_t address);
  bool use_scratch(uint64_t address, Lifetime lifetime);

  // This needs much stack, so it is left out of discovery, which happens at the deepest point of a search.
  void find_tables();
  TableLookup search_tables(uint64_t address, Row& row) const;

  const bool uses_cache_;
  Lifetime lifetime_ = Lifetime::unknown;  // of the current module
  bool scratch_has_tables_ = false;
  LoadedRange confirmed_;
  const Module* module_ = nullptr;
  Region segment_;                  // the one last located
  Workspace* workspace_ = nullptr;  // claimed on first need, which a warm walk never has
};

}  // namespace unspool::library
