#include "harness/files.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <system_error>

namespace unspool::test {

TempFolder::TempFolder()
    : path_(std::filesystem::canonical(std::filesystem::temp_directory_path()) / "unspool-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::write(std::string_view name, std::string_view contents) const {
  std::string path = *this / name;
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents << std::flush)) throw std::runtime_error("cannot write " + path);
  return path;
}

std::string TempFolder::copy(const std::string& original, std::string_view name) const {
  std::string path = *this / name;
  std::filesystem::copy_file(original, path);
  return path;
}

std::string contents_of(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

std::string source_path(std::string_view relative) { return UNSPOOL_SOURCE_DIR "/" + std::string(relative); }

std::string build_path(std::string_view relative) { return UNSPOOL_BUILD_DIR "/" + std::string(relative); }

}  // namespace unspool::test
