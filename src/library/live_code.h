#pragma once

#include <unspool/unspool.h>

#include <cstdint>

#include "library/code_caches.h"
#include "library/permanent_modules.h"
#include "library/workspace.h"
#include "unwind/arch/architectures.h"
#include "unwind/arch/registers.h"
#include "unwind/interfaces.h"

namespace unspool::library {

// What is cached of the code that is never unloaded. It needs no state.
class WarmCode {
 public:
  [[gnu::always_inline]] static PackedRule cached(uint64_t pc, bool interrupted) {
    const PackedRule rule = code_caches.rules.find(pc, interrupted);
    return (rule.bits & PackedRule::unloadable) == 0 ? rule : PackedRule{};
  }

  static bool predicts() { return true; }
  static PredictionTable& predictions() { return code_caches.predictions; }
  static AddressRange confirmed_returns() { return {}; }

  [[gnu::always_inline]] static void prefetch_rule(uint64_t pc) { code_caches.rules.prefetch(pc); }
};

// This process's code, as one walk sees it.
class LiveCode : public WarmCode {
 public:
  explicit LiveCode(unspool_caching caching) : caching_(static_cast<uint8_t>(caching)) {}
  LiveCode(const LiveCode&) = delete;
  LiveCode& operator=(const LiveCode&) = delete;
  ~LiveCode() {
    if (workspace_ != nullptr) [[unlikely]]
      release_workspace(workspace_);
  }

  [[gnu::always_inline]] PackedRule cached(uint64_t pc, bool interrupted) {
    if (caching_ == UNSPOOL_CACHE_NONE) return {};
    const PackedRule rule = code_caches.rules.find(pc, interrupted);
    if (rule.exists() && ((rule.bits & PackedRule::unloadable) == 0 || confirmed_.contains(interrupted ? pc + 1 : pc)))
        [[likely]] {
      return rule;
    }
    return ask_loader(pc, interrupted, rule.exists());
  }

  bool predicts() const { return caching_ == UNSPOOL_CACHE_ALL; }
  AddressRange confirmed_returns() const { return confirmed_; }

  void cache(uint64_t pc, PackedRule rule) {
    const uint64_t instruction = (rule.bits & PackedRule::interrupted) != 0 ? pc : pc - 1;
    if (caching_ == UNSPOOL_CACHE_NONE) return;
    const Lifetime lifetime = select(instruction) ? lifetime_ : lifetime_outside_modules(instruction);
    if (lifetime == Lifetime::unknown) return;
    code_caches.rules.insert(pc, {rule.bits | (lifetime == Lifetime::unloadable ? PackedRule::unloadable : 0)});
  }

  CodeSite locate(uint64_t address) {
    if (!select(address)) [[unlikely]]
      return locate_outside_modules(address);
    if (!segment_.contains(address)) [[unlikely]]
      segment_ = module_->image.code_at(address);
    return {!segment_.empty(), segment_, module_->image.bias(), module_->program_entry};
  }

  TableLookup find_row(uint64_t address, Row& row) {
    if (!has_workspace()) return {};
    if (!select(address)) [[unlikely]]
      return search_registered_tables(address, row);
    if (module_ == &workspace_->module && !scratch_has_tables_) [[unlikely]]
      find_tables();
    return search_tables(address, row);
  }

  // Null outside all modules. It lasts until the next call.
  const ElfImage* image_at(uint64_t address) { return select(address) ? &module_->image : nullptr; }

  // As its FDE describes it; zeros if it has none.
  struct Function {
    uint64_t start = 0;
    uint64_t exception_table = 0;
  };
  Function function_at(uint64_t address);

  SearchSpace<HostArch>* search_space() { return has_workspace() ? &workspace_->search : nullptr; }

 private:
  enum class Lifetime : uint8_t { permanent, unloadable, unknown };

  bool has_workspace() { return workspace_ != nullptr || (workspace_ = claim_workspace()) != nullptr; }

  // For an address with an unloadable rule that is not confirmed yet, or with no rule.
  PackedRule ask_loader(uint64_t pc, bool interrupted, bool has_rule);

  // Makes the module at `address` the current one, if there is one.
  bool select(uint64_t address) { return (module_ != nullptr && module_->code.contains(address)) || discover(address); }
  static CodeSite locate_outside_modules(uint64_t address);
  static Lifetime lifetime_outside_modules(uint64_t address);
  bool discover(uint64_t address);
  bool discover_library(uint64_t address);
  bool discover_mapping(uint64_t address);
  bool use_scratch(uint64_t address, Lifetime lifetime);

  // This needs much stack, so it is left out of discovery, which happens at the deepest point of a search.
  void find_tables();
  TableError find_fde(uint64_t address) const;
  TableLookup search_tables(uint64_t address, Row& row) const;
  TableLookup search_registered_tables(uint64_t address, Row& row) const;

  const uint8_t caching_;
  Lifetime lifetime_ = Lifetime::unknown;  // of the current module
  bool scratch_has_tables_ = false;
  AddressRange confirmed_;       // of return addresses
  uint64_t generated_page_ = 0;  // the last that the loader has disowned
  const Module* module_ = nullptr;
  Region segment_;                  // the one last located
  Workspace* workspace_ = nullptr;  // claimed on first need, which a warm walk never has
};

}  // namespace unspool::library
