#include "binary/debug_info.h"

#include <dwarf.h>

#include <filesystem>

#include "support/bytes.h"
#include "support/failure.h"
#include "support/untrusted_path.h"

namespace unspool::binary {
namespace {

// Writes a unit of one entry, in DWARF's 64-bit format, which has room for any offset.
class SkeletonWriter {
 public:
  SkeletonWriter(uint16_t version, uint64_t id) {
    constexpr uint8_t address_size = 8;
    constexpr uint64_t abbreviations_offset = 0;
    constexpr uint8_t abbreviation = 1;
    append_bytes(contents_, version);
    if (version >= 5) contents_ += {DW_UT_skeleton, address_size};
    append_bytes(contents_, abbreviations_offset);
    version >= 5 ? append_bytes(contents_, id) : append_bytes(contents_, address_size);
    append_bytes(contents_, abbreviation);
    abbreviations_ = {abbreviation, static_cast<char>(version >= 5 ? DW_TAG_skeleton_unit : DW_TAG_compile_unit),
                      DW_CHILDREN_no};
    if (version < 5) add_number(DW_AT_GNU_dwo_id, DW_FORM_data8, id);
  }

  void add_number(unsigned name, char form, uint64_t value) {
    declare(name, form);
    append_bytes(contents_, value);
  }

  void add_text(unsigned name, const std::string& text) {
    declare(name, DW_FORM_string);
    contents_.append(text) += '\0';
  }

  DebugSections finish() const {
    std::string length;
    append_bytes(length, UINT32_MAX);
    append_bytes(length, uint64_t{contents_.size()});
    return {{"info", length + contents_}, {"abbrev", abbreviations_ + std::string(3, '\0')}};
  }

 private:
  void declare(unsigned name, char form) {
    for (; name >= 0x80; name >>= 7) abbreviations_ += static_cast<char>(name | 0x80);
    abbreviations_ += {static_cast<char>(name), form};
  }

  std::string contents_;
  std::string abbreviations_;
};

// libdw opens whatever path a skeleton names, be that a link or a pipe. So we open the file, and give libdw a copy of
// the skeleton that names our descriptor. The copy has all that a split unit takes from its skeleton.
DebugSections copy_of(Dwarf_Die& skeleton, const std::string& path) {
  Dwarf_Half version = 0;
  uint64_t id = 0;
  dwarf_cu_info(skeleton.cu, &version, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  SkeletonWriter copy(version, id);
  copy.add_text(version >= 5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name, path);
  if (const char* folder = text_of(skeleton, DW_AT_comp_dir)) copy.add_text(DW_AT_comp_dir, folder);
  if (Dwarf_Addr base = 0; dwarf_lowpc(&skeleton, &base) == 0) copy.add_number(DW_AT_low_pc, DW_FORM_addr, base);
  for (const unsigned name :
       {DW_AT_stmt_list, DW_AT_addr_base, DW_AT_rnglists_base, DW_AT_GNU_addr_base, DW_AT_GNU_ranges_base}) {
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    if (dwarf_formudata(dwarf_attr(&skeleton, name, &attribute), &offset) == 0)
      copy.add_number(name, DW_FORM_sec_offset, offset);
  }
  return copy.finish();
}

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file, const std::string& path, const ElfFile* binary, FileFinder& finder)
    : finder_(finder),
      location_(binary != nullptr ? binary->location() : file.location()),
      supplement_(finder.find_supplement(file)),
      data_(file) {
  // Skeleton units keep their addresses here, so a file without the section has none.
  if (data_.section("addr").empty()) return;
  for (const Candidate& candidate : finder.split_dwarf_candidates(path + ".dwp", location_)) {
    const FoundFile found = open_candidate(candidate, {.contents = Contents::any});
    if (found.match == Match::missing) continue;
    std::string fault = add_package(found);
    if (package_fault_.empty()) package_fault_ = std::move(fault);
  }
}

// Returns what to say of it if it does not serve.
std::string DebugInfo::add_package(const FoundFile& found) {
  if (std::string reason = why_not_read(found); !reason.empty()) return reason;
  if (!found) return fmt::format("{} is no DWARF package", found.path);
  try {
    packages_.emplace_back(*found.file);
    return fmt::format("{} is damaged, or of another build", found.path);
  } catch (const Failure& failure) {
    return failure.what();
  }
}

std::optional<std::string> SplitUnit::path_of(Dwarf_Die& unit) {
  const char* name = text_of(unit, DW_AT_dwo_name);
  if (name == nullptr) name = text_of(unit, DW_AT_GNU_dwo_name);
  if (name == nullptr) return std::nullopt;
  const char* folder = text_of(unit, DW_AT_comp_dir);
  return std::filesystem::path(folder != nullptr ? folder : "") / name;
}

SplitUnit::SplitUnit(const DebugInfo& info, Dwarf_Die& skeleton, const std::string& path) {
  uint64_t id = 0;
  dwarf_cu_info(skeleton.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  for (const DwarfPackage& package : info.packages_) {
    if (load(info.data(), skeleton, package.extract(id))) return;
  }
  std::string fault = info.package_fault_;
  for (const Candidate& candidate : info.finder_.split_dwarf_candidates(path, info.location_)) {
    const Descriptor file = candidate.location.open();
    if (!file && errno == ELOOP)
      fault = fmt::format("{} is not read, since {}", candidate.location.path, behind_foreign_link);
    if (load(info.data(), skeleton, file)) return;
  }
  throw fault.empty() ? Failure("{} is missing, or of another build", path) : Failure("{}", fault);
}

// libdw takes the file only if it has a unit with the skeleton's id.
bool SplitUnit::load(const DwarfData& data, Dwarf_Die& skeleton, const Descriptor& file) {
  if (!file) return false;
  const DwarfHandle& handle = handle_.emplace(data, nullptr, copy_of(skeleton, path_in_proc(file)));
  Dwarf_CU* unit = nullptr;
  dwarf_get_units(handle.get(), nullptr, &unit, nullptr, nullptr, nullptr, &root_);
  if (root_.addr == nullptr) return false;
  // A .dwo file has no supplement. Unless libdw is given one, it opens any that the file claims.
  dwarf_setalt(dwarf_cu_getdwarf(root_.cu), handle.get());
  return true;
}

}  // namespace unspool::binary
