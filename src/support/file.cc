#include "support/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace unspool {
namespace {

bool is_regular(const Descriptor& file) {
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0) return false;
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

Descriptor hold(const std::string& path) { return Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC)); }

std::string path_in_proc(const Descriptor& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

Descriptor open_regular_file(const std::string& path) { return reopen_regular_file(hold(path), AT_FDCWD, path, 0); }

Descriptor reopen_regular_file(const Descriptor& held, int folder, const std::string& name, int flags) {
  constexpr int for_reading = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  if (!is_regular(held)) return {};
  Descriptor file(open(path_in_proc(held).c_str(), for_reading));
  if (file || errno != ENOENT) return file;
  file = Descriptor(openat(folder, name.c_str(), for_reading | flags));
  return is_regular(file) ? std::move(file) : Descriptor();
}

bool is_on_file_system(const Descriptor& file, std::initializer_list<uint32_t> types) {
  struct statfs facts = {};
  return fstatfs(file.get(), &facts) == 0 && std::ranges::count(types, static_cast<uint32_t>(facts.f_type)) > 0;
}

std::optional<std::string> read_file(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  if (!file) return std::nullopt;
  std::string contents;
  std::array<char, 8192> buffer;  // small, so that the perf engine's copy of our own stack reaches its end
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
