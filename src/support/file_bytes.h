#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "support/file.h"
#include "unwind/bytes/region.h"

namespace unspool {

// A file's contents, safe to read whatever happens to the file. A small one is copied. A large one is mapped; if it is
// then cut short, the missing part reads as zeros.
class FileBytes {
 public:
  explicit FileBytes(std::vector<uint8_t> bytes);
  FileBytes(const FileBytes&) = delete;
  FileBytes& operator=(const FileBytes&) = delete;
  ~FileBytes();

  // Null on failure, with errno set.
  static std::unique_ptr<FileBytes> load(Descriptor file);

  const Region& bytes() const { return bytes_; }

  // Whether the mapped file has been written to since, so that the bytes are no longer those that were loaded.
  bool was_overwritten() const;

  // Takes a mapped file's pages, up to an offset, out of the resident set. They come back when they are read.
  void release_pages(uint64_t end = UINT64_MAX) const;

 private:
  FileBytes(Descriptor file, const struct stat& status, const void* mapping);

  std::vector<uint8_t> copy_;
  Descriptor mapped_file_;
  timespec modified_ = {};
  Region bytes_;
};

}  // namespace unspool
