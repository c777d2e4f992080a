#pragma once

#include <cstdint>

#include "binary/table_preference.h"
#include "target/address_space.h"
#include "unwind/interfaces.h"
#include "unwind/rule_cache.h"

namespace unspool::target {

class Runtime;

// Another process's code, as the walker asks for it. Rules are cached by module and file offset, so one cache serves
// every process and nothing in it ever goes stale.
class RemoteCode {
 public:
  // The code that one of `runtimes` owns has neither instructions nor rows here.
  RemoteCode(const AddressSpace& space, RuleCache& cache,
             binary::TablePreference tables = binary::TablePreference::dwarf_first,
             const ProcessRuntimes* runtimes = nullptr)
      : space_(space), cache_(cache), tables_(tables), runtimes_(runtimes) {}

  PackedRule cached(uint64_t pc, bool interrupted) {
    const bool is_keyed = (interrupted ? pc : pc - 1) - keyed_.start < keyed_.size;
    return is_keyed ? cache_.find(pc + keyed_.to_key, interrupted) : cached_elsewhere(pc, interrupted);
  }

  // What the search for a live pc's rule will read.
  void prefetch(uint64_t pc);
  void cache(uint64_t pc, PackedRule rule);
  CodeSite locate(uint64_t address);
  TableLookup find_row(uint64_t address, Row& row);
  bool derive_row(uint64_t address, Row& row);
  bool is_planted_return(uint64_t address);

  // Null unless a runtime unwinds the code there.
  Runtime* owner_of(uint64_t address) const;

  const Mapping* mapping_at(uint64_t address) {
    if (last_ == nullptr || !last_->contains(address)) last_ = space_.find(address);
    return last_;
  }

 private:
  static uint64_t key(const Mapping& mapping, uint64_t pc) { return mapping.module->key_base + mapping.offset_of(pc); }

  // Null unless the address is in generated code.
  jit::CodeReader* generated_code_at(uint64_t address);
  PackedRule cached_elsewhere(uint64_t pc, bool interrupted);
  PackedRule cached_in_generated_code(uint64_t pc, bool interrupted);

  // A mapping may reach past the end of its file, where keys would be another module's.
  const Mapping* mapping_with_binary(uint64_t address) {
    const Mapping* mapping = mapping_at(address);
    if (mapping == nullptr || mapping->module == nullptr || !mapping->module->binary) return nullptr;
    return mapping->offset_of(address) < mapping->module->binary->file().bytes().size ? mapping : nullptr;
  }

  const AddressSpace& space_;
  RuleCache& cache_;
  binary::TablePreference tables_;
  const ProcessRuntimes* runtimes_;
  const Mapping* last_ = nullptr;

  // The addresses of the last file in which a rule was sought.
  struct {
    uint64_t start = 0;
    uint64_t size = 0;
    uint64_t to_key = 0;
  } keyed_;
};

}  // namespace unspool::target
