#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace unspool::store {

// The first bytes of a SQLite file. They tell what it is before SQLite touches it. Reading them ends any lock that
// SQLite holds on the file in this process.
class SqliteHeader {
 public:
  // Throws Failure if it cannot be read.
  explicit SqliteHeader(const std::string& path);

  bool is_empty() const { return size_ == 0; }
  bool is_whole() const { return size_ == std::ssize(bytes_); }
  bool is_sqlite() const { return std::string_view(bytes_.data(), bytes_.size()).starts_with("SQLite format 3"); }
  bool is_in_wal_mode() const { return bytes_[18] == 2; }
  uint32_t user_version() const { return big_endian_at(60); }
  uint32_t application_id() const { return big_endian_at(68); }

  // Throws Failure if the file's format is newer than that.
  void require_version(uint32_t newest, const std::string& path) const;

 private:
  uint32_t big_endian_at(size_t offset) const;

  std::array<char, 100> bytes_ = {};
  ssize_t size_ = -1;
};

}  // namespace unspool::store
