#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "binary/debug_info.h"
#include "profile/profile.h"
#include "symbols/source_checksums.h"

namespace unspool::symbols {

struct SourceLine {
  const std::string* file = nullptr;
  uint32_t line = 0;
  uint32_t discriminator = 0;
};

// A function, or one inlined copy of it.
struct Scope {
  uint32_t caller = profile::no_id;  // an earlier scope, if this one is inlined
  SourceLine call;
  const char* symbol = "";
  SourceLine declaration;
  std::string full_name;  // with its classes and namespaces, if the symbol is a bare name that lacks them
};

// Calls visit(start, end) for the code of an entry, less what the linker has discarded.
template <class Visit>
void for_each_range(Dwarf_Die& entry, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;) {
    if (start > 1 && start < end) visit(start, end);  // discarded code is put at 0 or 1
  }
}

// What one compilation unit says about some addresses. Its strings last as long as it and the libdw handle do.
class DwarfUnit {
 public:
  struct Answer {
    uint32_t scope = profile::no_id;  // the innermost
    SourceLine line;
  };

  // `addresses` are sorted.
  DwarfUnit(const binary::DebugInfo& info, Dwarf_Die unit, std::span<const uint64_t> addresses);

  const std::vector<Scope>& scopes() const { return scopes_; }
  const std::vector<Answer>& answers() const { return answers_; }  // by address

  // Adds those that its line table gives.
  void add_checksums(const binary::DwarfData& data, Dwarf_Die unit, SourceChecksums& checksums);

  bool is_split() const { return split_part_.has_value(); }

  // What could not be read, if anything.
  const std::string& fault() const { return fault_; }

 private:
  // A namespace, a type or a function, with the entries in it.
  struct Container {
    Dwarf_Die entry;
    const void* end = nullptr;
    uint32_t outer = profile::no_id;
  };

  bool open_split_part(const binary::DebugInfo& info, Dwarf_Die& unit);
  void find_scopes(Dwarf_Die& root);
  uint32_t add_scope(Dwarf_Die& entry, uint32_t caller);
  std::string full_name_of(Dwarf_Die declaration, unsigned depth = 0) const;
  void find_lines(Dwarf_Die& unit);
  const std::string* file_of(Dwarf_Attribute* attribute);
  const std::string* path_of(const char* name, const char* folder);

  std::span<const uint64_t> addresses_;
  const char* folder_ = nullptr;  // in which it was compiled
  std::optional<binary::SplitUnit> split_part_;
  std::vector<Scope> scopes_;
  std::vector<Answer> answers_;
  std::vector<Container> containers_;                       // in the unit's order
  std::vector<std::pair<uint32_t, Dwarf_Die>> bare_named_;  // scopes, and their declarations
  std::map<const char*, std::string> paths_;                // by libdw's name
  std::string fault_;
};

}  // namespace unspool::symbols
