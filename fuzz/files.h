#pragma once

// For parsers that take a path.

#include <sys/mman.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "input.h"
#include "support/file.h"

namespace unspool::fuzz {

inline Descriptor memory_file(std::string_view bytes) {
  Descriptor file(memfd_create("input", MFD_CLOEXEC));
  require(file && write_all(file.get(), bytes), "the input can be put in a file");
  return file;
}

// It lasts until the fuzzer exits.
inline const std::filesystem::path& temporary_folder() {
  struct Folder {
    Folder() {
      std::string name = std::filesystem::temp_directory_path() / "unspool-fuzz-XXXXXX";
      require(mkdtemp(name.data()) != nullptr, "a temporary folder can be made");
      path = name;
    }
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::filesystem::path path;
  };
  static const Folder folder;
  return folder.path;
}

// Returns its path. The old file is removed, since some file systems write a truncated one to the disk at once.
inline std::string temporary_file(const char* name, std::string_view bytes) {
  const std::filesystem::path path = temporary_folder() / name;
  if (!std::filesystem::remove(path)) std::filesystem::create_directories(path.parent_path());
  require((std::ofstream(path) << bytes << std::flush).good(), "the input can be put in a file");
  return path;
}

}  // namespace unspool::fuzz
