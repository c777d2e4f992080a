#include "binary/debug_info.h"

#include "support/failure.h"
#include "support/untrusted_path.h"

namespace unspool::binary {

DebugInfo::DebugInfo(const ElfFile& file, const std::string& path, const ElfFile* binary, FileFinder& finder)
    : finder_(finder),
      home_(binary != nullptr ? binary->location() : file.location()),
      supplement_(finder.find_supplement(file)),
      data_(file) {
  // Skeleton units keep their addresses here, so a file without the section has none.
  if (!data_.section("addr").empty()) open_package(path + ".dwp");
}

void DebugInfo::open_package(const std::string& path) {
  for (const Candidate& candidate : finder_.split_dwarf_candidates(path, home_)) {
    const std::string& name = candidate.location.path;
    try {
      Descriptor descriptor = candidate.location.open();
      if (!descriptor && errno == ELOOP) throw Failure("{} is not read, since {}", name, behind_foreign_link);
      if (!descriptor) continue;
      const std::optional<ElfFile> file = ElfFile::of(FileBytes::load(std::move(descriptor)), candidate.location);
      if (!file) throw Failure("{} is no readable 64-bit ELF file", name);
      package_.emplace(*file);
      package_fault_ = fmt::format("{} is damaged, or of another build", name);
      return;
    } catch (const Failure& failure) {
      package_fault_ = failure.what();
    }
  }
}

}  // namespace unspool::binary
