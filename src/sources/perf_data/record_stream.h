#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "sources/perf_data/byte_reader.h"
#include "sources/perf_data/file.h"

namespace unspool::sources::perf_data {

struct Record {
  uint32_t type = 0;
  Region bytes;         // from its header on; they last until the next record is asked for
  bool lasts = false;   // as long as the File instead
  uint64_t origin = 0;  // not 0, unique in the File, and the same in every pass
  Region payload;       // what follows tracing data or an AUX trace; empty unless the File is mapped
};

// The records of one part of a file, in the order they were written, with compressed ones unpacked.
class RecordStream {
 public:
  RecordStream(File& file, size_t part);
  ~RecordStream();

  // Nothing at the end, or where damage leaves no way to find the next record.
  std::optional<Record> next();

  uint64_t bytes_read() const { return input_.position() - start_; }

  // Once next() has given nothing: a sentence on why that was too soon, if it was and the File has not said so.
  const std::string& warning() const { return warning_; }

 private:
  class Decompressor;

  std::optional<Record> take(ByteReader& reader);
  void release_old_pages();
  void explain_end();

  const File& file_;
  const size_t part_;
  const std::string place_;
  const bool cut_is_known_;
  ByteReader input_;
  const uint64_t start_;
  uint64_t released_until_ = 0;
  uint64_t last_origin_;
  std::unique_ptr<Decompressor> decompressor_;
  const char* damage_ = nullptr;
  uint64_t payload_size_ = 0;  // still to be skipped
  bool payload_is_cut_ = false;
  std::string warning_;
};

}  // namespace unspool::sources::perf_data
