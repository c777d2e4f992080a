#pragma once

#include <cstdint>
#include <string>

#include "support/file.h"

namespace unspool {

enum class Readers : uint8_t {
  as_usual,  // those of the file that it replaces, or else by the umask
  owner,     // under sudo, the user who called that becomes the owner once the file is closed
};

// An output file that is written under a temporary name in its final folder, so that the file it replaces stays whole
// until publish(). Symbolic links are followed by the rule of untrusted_path.h.
class StagedFile {
 public:
  // Throws Failure if `path` cannot be written, or names anything but a regular file. `option` gave the path.
  explicit StagedFile(const std::string& path, const char* option = "-o", Readers readers = Readers::as_usual);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  int descriptor() const { return file_.get(); }
  bool published() const { return published_; }

  // Both are absolute.
  const std::string& temporary_path() const { return temporary_path_; }
  const std::string& final_path() const { return final_path_; }

  void publish();

 private:
  const char* option_;
  Readers readers_;
  std::string temporary_path_;
  std::string final_path_;
  Descriptor folder_;
  Descriptor file_;
  bool published_ = false;
};

// Throws the Failure for an errno met while writing `path`, with its cure. `option` is null if none gave the path.
[[noreturn]] void fail_to_write(const std::string& path, int error, const char* option = "-o");

}  // namespace unspool
