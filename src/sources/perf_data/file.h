#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sources/perf_data/byte_reader.h"
#include "sources/perf_data/description.h"
#include "sources/perf_data/format.h"
#include "support/file.h"
#include "support/file_bytes.h"

namespace unspool::sources::perf_data {

// By its first bytes. Standard input ("-") and a pipe cannot be asked twice, and count as one.
bool is_perf_data(const std::string& path);

// An opened perf.data of any form: a file, a pipe or a folder. Its records are in one or more parts.
class File {
 public:
  // A pipe is copied to a nameless temporary file if it is to be read again, or if it carries the file form, whose
  // build ids come last.
  enum class Passes : uint8_t { one, many };

  // Throws Failure if the header is of no use.
  explicit File(const std::string& path, Passes passes = Passes::one);
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const std::string& name() const { return name_; }  // for messages
  Description& description() { return description_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  bool is_pipe_form() const { return header_.size == pipe_header_size; }
  bool is_unfinished() const { return is_unfinished_; }  // a warning says so

  struct StoredEvent {
    Region attribute;
    Region ids;
  };

  // Only the file form has these three. A feature's address is its offset in the file.
  const FileHeader& header() const { return header_; }
  std::vector<StoredEvent> stored_events() const;
  const std::map<unsigned, Region>& features() const { return features_; }

  // The whole of the file that has the header. Empty for a pipe that was not copied.
  Region bytes() const { return files_.empty() ? Region() : files_[0]->bytes(); }

  size_t part_count() const { return pipe_descriptor_ ? 1 : parts_.size(); }
  ByteReader read_part(size_t part);
  uint64_t record_bytes() const;  // 0 if unknown

  // No record is later than this.
  uint64_t written_unix_ns() const;

  // Takes a part's bytes before this position out of the resident set. They stay readable.
  void release_pages(size_t part, uint64_t end) const;

 private:
  void open_pipe(Descriptor pipe, Passes passes);
  void open_folder(const std::string& path);
  const Region& load(const std::string& path);
  const Region& load(Descriptor file);
  void read_header(const Region& start);
  void read_layout();
  void read_attributes();
  void read_features();

  std::string name_;
  FileHeader header_;
  Description description_;
  std::map<unsigned, Region> features_;
  std::vector<std::unique_ptr<FileBytes>> files_;
  std::vector<Region> parts_;
  Descriptor pipe_descriptor_;
  std::optional<ByteReader> pipe_;
  std::optional<uint64_t> written_unix_ns_;
  bool is_unfinished_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace unspool::sources::perf_data
