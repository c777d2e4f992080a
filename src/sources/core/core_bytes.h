#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "support/file.h"

namespace unspool::sources::core {

constexpr uint64_t largest_unpacked_core = uint64_t{256} << 30;

// Whether the file starts as an ELF core or as zstd does.
bool looks_like_core(const std::string& path);

// The bytes of a core file, which are read as they are needed and never mapped. zstd cannot seek, so a compressed core
// is first unpacked to a sparse file that has no name.
class CoreBytes {
 public:
  // Throws Failure.
  explicit CoreBytes(const std::string& path, uint64_t most_unpacked = largest_unpacked_core);

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  uint64_t modified_unix_ns() const { return modified_unix_ns_; }

  // Returns how many bytes there were.
  uint64_t read(uint64_t offset, std::span<uint8_t> bytes) const;

  template <class Value>
  bool read_value(uint64_t offset, Value& value) const {
    return read(offset, {reinterpret_cast<uint8_t*>(&value), sizeof value}) == sizeof value;
  }

 private:
  void unpack(uint64_t most_unpacked);

  std::string path_;
  Descriptor file_;
  uint64_t size_ = 0;
  uint64_t modified_unix_ns_ = 0;
};

}  // namespace unspool::sources::core
