#include "sources/probes/value_passing.h"

#include <dwarf.h>

#include <charconv>
#include <string_view>

#include "support/failure.h"

namespace unspool::sources::probes {
namespace {

bool names_llvm(std::string_view text) {
  return text.find("clang") != std::string_view::npos || text.find("rustc") != std::string_view::npos ||
         text.find("LLVM") != std::string_view::npos;
}

unsigned number_after(std::string_view text, std::string_view prefix) {
  unsigned number = 0;
  if (const size_t at = text.find(prefix); at != std::string_view::npos)
    std::from_chars(text.data() + at + prefix.size(), text.data() + text.size(), number);
  return number;
}

// From LLVM 15 on, a function that has lost a parameter or its result has DW_CC_nocall.
bool marks_changes(std::string_view producer) {
  return number_after(producer, "clang version ") >= 15 || number_after(producer, "rustc version 1.") >= 65;
}

bool is_nocall(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  Dwarf_Word convention = 0;
  return dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_calling_convention, &attribute), &convention) == 0 &&
         convention == DW_CC_nocall;
}

// One that is not passed has no location, or a computed value. Lists of locations are not read.
bool is_passed(Dwarf_Die& parameter) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&parameter, DW_AT_location, &attribute) == nullptr) return false;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_whatform(&attribute) != DW_FORM_exprloc || dwarf_getlocation(&attribute, &operations, &count) != 0)
    return true;
  return count > 0 && operations[count - 1].atom != DW_OP_stack_value;
}

size_t count_parameters(Dwarf_Die& function, bool (*counts)(Dwarf_Die&)) {
  size_t count = 0;
  Dwarf_Die child;
  for (int end = dwarf_child(&function, &child); end == 0; end = dwarf_siblingof(&child, &child))
    count += dwarf_tag(&child) == DW_TAG_formal_parameter && counts(child) ? 1 : 0;
  return count;
}

bool lacks_parameter(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  Dwarf_Die declared;
  if (dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &attribute), &declared) == nullptr)
    declared = function;
  return count_parameters(function, is_passed) < count_parameters(declared, [](Dwarf_Die&) { return true; });
}

std::optional<Dwarf_Die> find_function_at(Dwarf_Die& unit, uint64_t entry) {
  struct Search {
    uint64_t entry;
    std::optional<Dwarf_Die> found;
  } search = {entry, {}};
  const auto visit = [](Dwarf_Die* function, void* context) -> int {
    auto& [wanted, found] = *static_cast<Search*>(context);
    if (dwarf_haspc(function, wanted) != 1) return DWARF_CB_OK;
    found = *function;
    return DWARF_CB_ABORT;
  };
  dwarf_getfuncs(&unit, visit, &search, 0);
  return search.found;
}

// With line tables alone, a function has an entry only if calls are inlined in it, and that has no parameters.
bool is_described(Dwarf_Die& function) {
  return dwarf_hasattr(&function, DW_AT_frame_base) != 0 &&
         (dwarf_hasattr_integrate(&function, DW_AT_type) != 0 ||
          count_parameters(function, [](Dwarf_Die&) { return true; }) > 0);
}

}  // namespace

// Each compiler that had a part in the file has its name in .comment, unless that is stripped.
PassingReader::PassingReader(const target::Module& module, binary::FileFinder& finder) {
  const binary::Binary& binary = *module.binary;
  const Region comment = binary.sections().find(".comment").bytes;
  may_be_llvms_ = comment.empty() || names_llvm({reinterpret_cast<const char*>(comment.data), comment.size});
  if (!may_be_llvms_) return;
  const std::optional<binary::ElfFile> debug_file =
      binary.has_dwarf() ? std::nullopt : finder.find_debug_file(module.path, module.build_id, &binary);
  const binary::ElfFile& file = debug_file ? *debug_file : static_cast<const binary::ElfFile&>(binary);
  if (!file.has_dwarf()) return;
  try {
    const binary::DebugInfo& info = info_.emplace(file, module.path, &binary, finder);
    dwarf_.emplace(info.data(), info.supplement());
  } catch (const Failure&) {
    info_.reset();  // its functions are then unknown
  }
}

Passing PassingReader::passing_at(uint64_t entry) const {
  if (!may_be_llvms_) return Passing::as_declared;
  if (!dwarf_) return Passing::unknown;
  Dwarf_Die unit;
  for (Dwarf_CU* last = nullptr; dwarf_get_units(dwarf_->get(), last, &last, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, entry) != 1) continue;
    const char* producer = binary::text_of(unit, DW_AT_producer);
    if (producer == nullptr) break;
    if (!names_llvm(producer)) return Passing::as_declared;
    std::optional<Dwarf_Die> function = find_function_at(unit, entry);
    if (!function) break;
    if (is_nocall(*function) || lacks_parameter(*function)) return Passing::changed;
    if (marks_changes(producer) && is_described(*function)) return Passing::as_declared;
  }
  return Passing::unknown;
}

}  // namespace unspool::sources::probes
