#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/staged_file.h"

namespace unspool::sources::perf_data {

// All that the file form keeps around its records, as bytes: a newer perf's may hold more than we know of.
struct Metadata {
  struct Event {
    std::string attribute;
    std::string ids;
  };

  std::vector<Event> events;
  std::map<uint64_t, std::string> features;
};

// Writes a perf.data in the file form. Until finish(), whatever was at the path stays. Throws Failure.
class FileWriter {
 public:
  explicit FileWriter(const std::string& path);

  void append(std::string_view records);
  void finish(const Metadata& metadata, uint64_t modified_unix_ns);

 private:
  uint64_t position() const { return flushed_ + buffer_.size(); }
  void flush();

  const std::string path_;
  StagedFile file_;
  std::string buffer_;
  uint64_t flushed_ = 0;
};

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace unspool::sources::perf_data
