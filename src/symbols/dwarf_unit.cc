#include "symbols/dwarf_unit.h"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "binary/demangle.h"
#include "support/failure.h"

namespace unspool::symbols {
namespace {

using binary::text_of;
using profile::no_id;

constexpr unsigned discriminator_attribute = 0x2136;  // DW_AT_GNU_discriminator, which older headers lack

uint32_t number_in(Dwarf_Attribute* attribute) {
  Dwarf_Word value = 0;
  return dwarf_formudata(attribute, &value) == 0 ? static_cast<uint32_t>(value) : 0;
}

// libdw 0.188 looks in the wrong file for DWARF 5's references to a supplement.
Dwarf_Die* follow(Dwarf_Attribute& reference, Dwarf_Die& entry) {
  if (reference.form != DW_FORM_ref_sup4 && reference.form != DW_FORM_ref_sup8)
    return dwarf_formref_die(&reference, &entry);
  Dwarf* supplement = dwarf_getalt(dwarf_cu_getdwarf(reference.cu));
  reference.form = reference.form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
  Dwarf_Word offset = 0;
  return dwarf_formudata(&reference, &offset) == 0 ? dwarf_offdie(supplement, offset, &entry) : nullptr;
}

// An entry, and those that it takes further attributes from: its abstract function, and that one's declaration.
class Lineage {
 public:
  explicit Lineage(Dwarf_Die entry) : entries_{entry} {
    for (Dwarf_Attribute reference; count_ < entries_.size(); entries_[count_++] = entry) {
      const bool refers = dwarf_attr(&entry, DW_AT_abstract_origin, &reference) != nullptr ||
                          dwarf_attr(&entry, DW_AT_specification, &reference) != nullptr;
      if (!refers || follow(reference, entry) == nullptr) break;
    }
  }

  Dwarf_Die declaration() const { return entries_[count_ - 1]; }

  // It lasts until the next call.
  Dwarf_Attribute* find(unsigned name) {
    for (Dwarf_Die& entry : std::span(entries_).first(count_)) {
      if (dwarf_attr(&entry, name, &found_) != nullptr) return &found_;
    }
    return nullptr;
  }

 private:
  std::array<Dwarf_Die, 8> entries_;
  size_t count_ = 1;
  Dwarf_Attribute found_ = {};
};

const char* linkage_name_of(Lineage& function) {
  const char* name = dwarf_formstring(function.find(DW_AT_linkage_name));
  return name != nullptr ? name : dwarf_formstring(function.find(DW_AT_MIPS_linkage_name));
}

const char* bare_name_of(Lineage& entry) {
  const char* name = dwarf_formstring(entry.find(DW_AT_name));
  return name != nullptr ? name : "";
}

uint32_t line_of_lambda(Dwarf_Die type, Lineage& call) {
  const uint32_t line = number_in(call.find(DW_AT_decl_line));
  return line != 0 ? line : number_in(Lineage(type).find(DW_AT_decl_line));
}

// Null if that lies beyond its section.
const uint8_t* end_of_unit(Dwarf_Die& root) {
  Dwarf* dwarf = dwarf_cu_getdwarf(root.cu);
  const Dwarf_Off offset = dwarf_dieoffset(&root);
  Dwarf_Off end = 0;
  Dwarf_Die last;
  const bool is_whole =
      dwarf_nextcu(dwarf, offset - dwarf_cuoffset(&root), &end, nullptr, nullptr, nullptr, nullptr) == 0 &&
      dwarf_offdie(dwarf, end - 1, &last) != nullptr && last.cu == root.cu;
  return is_whole ? static_cast<const uint8_t*>(last.addr) + 1 : nullptr;
}

bool is_container(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
         tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

}  // namespace

DwarfUnit::DwarfUnit(const binary::DebugInfo& info, Dwarf_Die unit, std::span<const uint64_t> addresses)
    : addresses_(addresses), folder_(text_of(unit, DW_AT_comp_dir)), answers_(addresses.size()) {
  find_lines(unit);
  if (open_split_part(info, unit)) find_scopes(unit);
  for (const auto& [scope, declaration] : bare_named_) scopes_[scope].full_name = full_name_of(declaration);
}

// True too for a unit that is not split.
bool DwarfUnit::open_split_part(const binary::DebugInfo& info, Dwarf_Die& unit) {
  try {
    if (const std::optional<std::string> path = binary::SplitUnit::path_of(unit))
      unit = split_part_.emplace(info, unit, *path).root();
    return true;
  } catch (const Failure& failure) {
    fault_ = failure.what();
    return false;
  }
}

// A function may be defined inside anything, so every entry is visited. libdw finds a sibling by reading past the
// children again; the end of the last child tells it at once.
void DwarfUnit::find_scopes(Dwarf_Die& root) {
  struct Level {
    uint32_t scope;
    uint32_t inlining_depth;
    uint32_t container;
  };
  std::vector<Level> levels = {{no_id, 0, no_id}};
  const uint8_t* const end = end_of_unit(root);
  if (end == nullptr) {
    fault_ = "a unit is cut short";
    return;
  }
  Dwarf_Die entry;
  int status = dwarf_child(&root, &entry);
  while (status == 0) {
    Level inner = levels.back();
    const int tag = dwarf_tag(&entry);
    if (tag == DW_TAG_subprogram) inner = {add_scope(entry, no_id), 0, inner.container};
    if (tag == DW_TAG_inlined_subroutine && inner.scope != no_id) {
      inner.scope = ++inner.inlining_depth <= profile::deepest_inlining ? add_scope(entry, inner.scope) : no_id;
    }
    Dwarf_Die next = {};
    const bool has_children = dwarf_child(&entry, &next) == 0;
    if (!has_children) status = dwarf_siblingof(&entry, &next);
    if (has_children) {
      if (is_container(tag)) {
        containers_.push_back({entry, nullptr, inner.container});
        inner.container = static_cast<uint32_t>(containers_.size() - 1);
      }
      levels.push_back(inner);
    } else if (status == 1 && next.addr != nullptr) {
      // It points at the zero that ends a list. Each further zero ends the list of a parent.
      auto* byte = static_cast<uint8_t*>(next.addr);
      while (!levels.empty() && byte < end && *byte == 0) {
        if (levels.back().container != no_id) containers_[levels.back().container].end = byte;
        levels.pop_back();
        ++byte;
      }
      next = {.addr = byte, .cu = root.cu};
      status = !levels.empty() && byte < end ? 0 : 1;
    }
    entry = next;
  }
  if (status < 0) fault_ = dwarf_errmsg(-1);
}

// Gives no_id if the entry holds none of the addresses.
uint32_t DwarfUnit::add_scope(Dwarf_Die& entry, uint32_t caller) {
  const auto id = static_cast<uint32_t>(scopes_.size());
  bool is_used = false;
  for_each_range(entry, [&](uint64_t start, uint64_t end) {
    size_t index = std::ranges::lower_bound(addresses_, start) - addresses_.begin();
    for (; index < addresses_.size() && addresses_[index] < end; ++index) {
      answers_[index].scope = id;
      is_used = true;
    }
  });
  if (!is_used) return no_id;
  Dwarf_Attribute attribute;
  const auto own = [&](unsigned name) { return dwarf_attr(&entry, name, &attribute); };
  Lineage function(entry);
  const char* linkage_name = linkage_name_of(function);
  if (linkage_name == nullptr && caller != no_id) bare_named_.emplace_back(id, function.declaration());
  scopes_.push_back(
      {caller,
       {file_of(own(DW_AT_call_file)), number_in(own(DW_AT_call_line)), number_in(own(discriminator_attribute))},
       linkage_name != nullptr ? linkage_name : bare_name_of(function),
       {file_of(function.find(DW_AT_decl_file)), number_in(function.find(DW_AT_decl_line))}});
  return id;
}

// GCC gives no linkage name to a function that only its own unit can call.
std::string DwarfUnit::full_name_of(Dwarf_Die declaration, unsigned depth) const {
  constexpr unsigned deepest_nesting = 16;
  Lineage lineage(declaration);
  if (const char* symbol = linkage_name_of(lineage)) return binary::readable_name(symbol);
  std::string name = bare_name_of(lineage);
  declaration = lineage.declaration();
  if (name.empty()) name = dwarf_tag(&declaration) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";

  const auto start_of = [](const Container& container) { return container.entry.addr; };
  auto id = static_cast<uint32_t>(std::ranges::lower_bound(containers_, declaration.addr, {}, start_of) -
                                  containers_.begin() - 1);
  while (id != no_id && std::less<const void*>()(containers_[id].end, declaration.addr)) id = containers_[id].outer;
  if (id == no_id || depth == deepest_nesting) return name;
  std::string outer = full_name_of(containers_[id].entry, depth + 1);
  if (name.starts_with("operator()") && outer.ends_with("{unnamed}")) {
    outer.replace(outer.rfind('{'), std::string::npos,
                  fmt::format("{{lambda at line {}}}", line_of_lambda(containers_[id].entry, lineage)));
  }
  return outer.append("::").append(name);
}

void DwarfUnit::find_lines(Dwarf_Die& unit) {
  Dwarf_Lines* lines = nullptr;
  size_t count = 0;
  if (dwarf_getsrclines(&unit, &lines, &count) != 0) {
    if (dwarf_hasattr(&unit, DW_AT_stmt_list) != 0) fault_ = dwarf_errmsg(-1);
    return;
  }
  for (size_t index = 0; index < addresses_.size(); ++index) {
    Dwarf_Line* row = dwarf_getsrc_die(&unit, addresses_[index]);
    int line = 0;
    unsigned discriminator = 0;
    if (dwarf_lineno(row, &line) != 0 || dwarf_linediscriminator(row, &discriminator) != 0) continue;
    answers_[index].line = {path_of(dwarf_linesrc(row, nullptr, nullptr), folder_), static_cast<uint32_t>(line),
                            discriminator};
  }
}

void DwarfUnit::add_checksums(const binary::DwarfData& data, Dwarf_Die unit, SourceChecksums& checksums) {
  Dwarf_Attribute attribute;
  Dwarf_Word offset = 0;
  Dwarf_Files* files = nullptr;
  size_t count = 0;
  if (dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &offset) != 0 ||
      dwarf_getsrcfiles(&unit, &files, &count) != 0) {
    return;
  }
  const Region& tables = data.section("line");
  const std::vector<Md5> listed = read_file_checksums(tables.from(tables.address + offset));
  for (size_t index = 0; index < std::min(count, listed.size()); ++index) {
    const std::string* path = path_of(dwarf_filesrc(files, index, nullptr, nullptr), folder_);
    if (path != nullptr && listed[index] != Md5()) checksums[*path].insert(listed[index]);
  }
}

// The number counts in the unit that holds the attribute, which with LTO or dwz is another.
const std::string* DwarfUnit::file_of(Dwarf_Attribute* attribute) {
  Dwarf_Die unit;
  Dwarf_Half version = 0;
  Dwarf_Files* files = nullptr;
  size_t count = 0;
  if (attribute == nullptr ||
      dwarf_cu_die(attribute->cu, &unit, &version, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr ||
      dwarf_getsrcfiles(&unit, &files, &count) != 0) {
    return nullptr;
  }
  const uint32_t index = number_in(attribute);
  if (index >= count || (index == 0 && version < 5)) return nullptr;
  const char* folder = text_of(unit, DW_AT_comp_dir);
  return path_of(dwarf_filesrc(files, index, nullptr, nullptr), folder != nullptr ? folder : folder_);
}

// libdw has put the unit's folder before some names already, which shows only if that is relative too.
const std::string* DwarfUnit::path_of(const char* name, const char* folder) {
  if (name == nullptr) return nullptr;
  const auto [entry, is_new] = paths_.try_emplace(name);
  if (is_new) {
    const bool is_whole = folder == nullptr || std::string_view(name).starts_with(std::string(folder) + '/');
    entry->second = (std::filesystem::path(is_whole ? "" : folder) / name).lexically_normal();
  }
  return &entry->second;
}

}  // namespace unspool::symbols
