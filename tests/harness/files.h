#pragma once

#include <string>
#include <string_view>

namespace unspool::test {

// A new, empty folder, removed with all that is in it.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

  // Both return the new file's path.
  std::string write(std::string_view name, std::string_view contents) const;
  std::string copy(const std::string& original, std::string_view name) const;

 private:
  std::string path_;
};

// Throws if the file cannot be read.
std::string contents_of(const std::string& path);

std::string source_path(std::string_view relative);
std::string build_path(std::string_view relative);

// A test that runs these needs add_dependencies() on unspool_tool or unspool_programs.
inline std::string tool_path() { return build_path("unspool"); }
inline std::string program_path(const std::string& name) { return build_path("tests/programs/" + name); }

}  // namespace unspool::test
