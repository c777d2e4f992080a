#include "store/sqlite/companion_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <string_view>

#include "support/failure.h"
#include "support/file.h"
#include "support/staged_file.h"

namespace unspool::store {
namespace {

struct Companion {
  const char* suffix;
  std::string_view magic;
};

// That of -shm is its format's version, 3007000, as a little-endian machine writes it.
constexpr std::array companions = {Companion{"-wal", "\x37\x7f\x06"}, Companion{"-shm", "\x18\xe2\x2d"},
                                   Companion{"-journal", "\xd9\xd5\x05"}};

// Each is empty or starts with zeros until its header is written.
bool is_sqlites(const std::string& path, std::string_view magic) {
  const Descriptor file = open_regular_file(path);
  std::array<char, 8> bytes = {};
  if (!file || read(file.get(), bytes.data(), bytes.size()) < 0) return false;
  return std::string_view(bytes.data(), bytes.size()).starts_with(magic) || bytes == decltype(bytes){};
}

}  // namespace

void require_no_foreign_companions(const std::string& path) {
  for (const auto& [suffix, magic] : companions) {
    const std::string companion = path + suffix;
    struct stat status = {};
    if (lstat(companion.c_str(), &status) != 0) {
      if (errno == ENAMETOOLONG) fail_to_write(path, errno, nullptr);
    } else if (!S_ISREG(status.st_mode) || !is_sqlites(companion, magic)) {
      throw Failure("cannot write '{}': SQLite would replace '{}', which is some other file; rename one of the two",
                    path, companion);
    }
  }
}

void remove_companions(const std::string& path) {
  require_no_foreign_companions(path);
  for (const auto& [suffix, magic] : companions) {
    const std::string companion = path + suffix;
    if (unlink(companion.c_str()) != 0 && errno != ENOENT) fail_to_write(companion, errno);
  }
}

}  // namespace unspool::store
