#pragma once

// The numbers and layouts that perf adds to the kernel's.

#include <cstdint>
#include <string_view>

namespace unspool::sources::perf_data {

constexpr std::string_view file_magic = "PERFILE2";
constexpr uint64_t pipe_header_size = 16;

struct FileSection {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// The file form starts with this, the pipe form with its first two fields.
struct FileHeader {
  uint64_t magic = 0;
  uint64_t size = 0;
  uint64_t attribute_entry_size = 0;  // a perf_event_attr, then the FileSection of its ids
  FileSection attributes;
  FileSection data;  // followed by a FileSection for each feature
  FileSection event_types;
  uint64_t features[4] = {};  // a bit for each
};

enum Feature : uint8_t {
  feature_tracing_data = 1,
  feature_build_ids = 2,
  feature_os_release = 4,
  feature_architecture = 6,
  feature_command_line = 11,
  feature_event_names = 12,
  feature_aux_index = 18,
  feature_folder = 24,
  feature_compression = 27,
  feature_clock = 29,
};

enum RecordType : uint8_t {
  first_perf_record = 64,  // lower types are the kernel's
  record_attribute = 64,
  record_tracing_data = 66,
  record_build_id = 67,
  record_round = 68,
  record_aux_trace = 71,
  record_event_update = 78,
  record_feature = 80,
  record_compressed = 81,
  record_compressed_padded = 83,
  last_perf_record = 84,
};

}  // namespace unspool::sources::perf_data
