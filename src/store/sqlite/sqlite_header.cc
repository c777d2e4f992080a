#include "store/sqlite/sqlite_header.h"

#include <unistd.h>

#include "support/failure.h"
#include "support/file.h"

namespace unspool::store {

SqliteHeader::SqliteHeader(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  if (!file && errno == ENOENT) {
    throw Failure("cannot read '{}': no such file; name a recording, or make one with 'unspool record'", path);
  }
  if (!file && (errno == EISDIR || errno == ENODEV)) {
    throw Failure("cannot read '{}': it is {}; name a recording", path,
                  errno == EISDIR ? "a folder" : "not a regular file");
  }
  if (file) size_ = read(file.get(), bytes_.data(), bytes_.size());
  if (size_ < 0) throw Failure("cannot read '{}': {}", path, error_text());
}

void SqliteHeader::require_version(uint32_t newest, const std::string& path) const {
  if (user_version() <= newest) return;
  throw Failure("'{}' has format version {}, and this unspool reads version {}; use a newer unspool", path,
                user_version(), newest);
}

uint32_t SqliteHeader::big_endian_at(size_t offset) const {
  uint32_t value = 0;
  for (size_t i = 0; i < 4; ++i) value = value << 8 | static_cast<uint8_t>(bytes_[offset + i]);
  return value;
}

}  // namespace unspool::store
