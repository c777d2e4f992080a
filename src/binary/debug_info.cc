#include "binary/debug_info.h"

#include "support/failure.h"

namespace unspool::binary {

DebugInfo::DebugInfo(const ElfFile& file, const std::string& path, const ElfFile* binary, FileFinder& finder)
    : finder_(finder),
      home_(binary != nullptr ? binary->location() : file.location()),
      supplement_(finder.find_supplement(file)),
      data_(file) {
  // Skeleton units keep their addresses here, so a file without the section has none.
  if (data_.section("addr").empty()) return;
  try {
    if (const std::optional<ElfFile> package = finder.find_package(path, home_)) {
      package_.emplace(*package);
      package_fault_ = fmt::format("{} is damaged, or of another build", package->location().path);
    }
  } catch (const Failure& failure) {
    package_fault_ = failure.what();
  }
}

}  // namespace unspool::binary
