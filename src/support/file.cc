#include "support/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "support/text.h"

namespace unspool {
namespace {

bool is_regular(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) errno = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
  return S_ISREG(status.st_mode);
}

}  // namespace

void Descriptor::close() {
  if (number_ < 0) return;
  const int error = errno;
  ::close(std::exchange(number_, -1));
  errno = error;
}

Descriptor open_regular_file(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !is_regular(status)) return {};
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

// Each step is held by a descriptor, so nothing can be exchanged between the check and the open.
Descriptor open_without_links(const Descriptor& root, const std::string& path) {
  Descriptor place;
  for (std::string_view rest = path; !rest.empty();) {
    const std::string name(take_until(rest, '/'));
    if (name.empty()) continue;
    errno = EACCES;
    place = name == ".."
                ? Descriptor()
                : Descriptor(openat((place ? place : root).get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!place) return {};
  }
  struct stat status = {};
  if (fstat(place.get(), &status) != 0 || !is_regular(status)) return {};
  return open_regular_file("/proc/self/fd/" + std::to_string(place.get()));
}

std::optional<std::string> read_file(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  if (!file) return std::nullopt;
  std::string contents;
  std::array<char, 65536> buffer;
  while (true) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return contents;
    if (count > 0) contents.append(buffer.data(), count);
    if (count < 0 && errno != EINTR) return std::nullopt;
  }
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace unspool
