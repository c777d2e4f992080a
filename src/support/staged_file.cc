#include "support/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <random>
#include <tuple>

#include "support/failure.h"
#include "support/text.h"
#include "support/untrusted_path.h"

namespace unspool {
namespace {

[[noreturn]] void refuse(const std::string& path, std::string_view cause, std::string_view cure, const char* option) {
  if (option == nullptr) throw Failure("cannot write '{}': {}", path, cause);
  throw Failure("cannot write '{}': {}; {} with {}", path, cause, cure, option);
}

// The permissions of the file at `path`, if there is one. Throws unless it may be replaced.
std::optional<mode_t> replaceable_file_mode(const std::string& path, const char* option) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) fail_to_write(path, errno, option);
    if (lstat(path.c_str(), &status) == 0)
      refuse(path, "it is a link to nothing", "remove it or choose another path", option);
    return std::nullopt;
  }
  if (S_ISDIR(status.st_mode)) fail_to_write(path, EISDIR, option);
  if (!S_ISREG(status.st_mode)) refuse(path, "it is a device, pipe or socket", "name a regular file", option);
  if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    if (errno != EACCES) fail_to_write(path, errno, option);
    refuse(path, "the file is read-only", "remove it or choose another path", option);
  }
  return status.st_mode & 0777;
}

std::optional<uint32_t> id_in(const char* variable) {
  const char* text = secure_getenv(variable);
  uint32_t id = 0;
  if (text == nullptr || std::from_chars(text, text + std::strlen(text), id).ec != std::errc()) return std::nullopt;
  return id;
}

// Otherwise their browser could not open it. If the file system refuses, it stays root's.
void give_to_invoker(const Descriptor& file) {
  if (const std::optional<uint32_t> user = geteuid() == 0 ? id_in("SUDO_UID") : std::nullopt)
    std::ignore = fchown(file.get(), *user, id_in("SUDO_GID").value_or(static_cast<gid_t>(-1)));
}

std::string name_of(const std::string& path) { return std::string(base_name(path)); }

}  // namespace

void fail_to_write(const std::string& path, int error, const char* option) {
  switch (error) {
    case ENOENT: refuse(path, "its folder does not exist", "create the folder or choose another path", option);
    case EISDIR: refuse(path, "it is a folder", "name a file", option);
    case EACCES: refuse(path, "permission denied", "choose a folder that you can write", option);
    case ENOSPC:
    case EDQUOT:
      if (option == nullptr) throw Failure("cannot write '{}': {}; free some space", path, error_text(error));
      refuse(path, error_text(error), "free some space or choose another disk", option);
    default: refuse(path, error_text(error), "choose another path", option);
  }
}

StagedFile::StagedFile(const std::string& path, const char* option, Readers readers)
    : option_(option), readers_(readers) {
  if (path.empty()) refuse(path, "the name is empty", "name a file", option);
  std::optional<Destination> destination = find_destination(path);
  if (!destination && errno == ELOOP)
    refuse(path, behind_foreign_link, "remove the link or choose another path", option);
  if (!destination) fail_to_write(path, errno, option);
  folder_ = std::move(destination->folder);
  final_path_ = std::move(destination->path);
  const std::optional<mode_t> earlier_mode = replaceable_file_mode(path, option);

  // O_EXCL never follows a link, and nobody can guess the name to take it first.
  std::random_device random;
  const std::string name = fmt::format(".unspool-{:08x}{:08x}", random(), random());
  temporary_path_ = std::filesystem::path(final_path_).replace_filename(name);
  const mode_t mode = S_IRUSR | S_IWUSR | (readers == Readers::owner ? 0 : earlier_mode.value_or(0666));
  file_ = Descriptor(openat(folder_.get(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file_) fail_to_write(path, errno, option);
}

StagedFile::~StagedFile() {
  if (!published_) unlinkat(folder_.get(), name_of(temporary_path_).c_str(), 0);
  if (published_ && readers_ == Readers::owner) give_to_invoker(file_);
}

void StagedFile::publish() {
  if (renameat(folder_.get(), name_of(temporary_path_).c_str(), folder_.get(), name_of(final_path_).c_str()) != 0)
    fail_to_write(final_path_, errno, option_);
  published_ = true;
}

}  // namespace unspool
