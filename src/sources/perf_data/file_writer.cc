#include "sources/perf_data/file_writer.h"

#include <linux/perf_event.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "sources/perf_data/format.h"
#include "support/clock.h"

namespace unspool::sources::perf_data {
namespace {

// perf refuses attributes that are larger than its own, even if the rest is zeros.
uint32_t least_attribute_size(const std::vector<Metadata::Event>& events) {
  size_t size = PERF_ATTR_SIZE_VER5;
  for (const Metadata::Event& event : events) size = std::max(size, event.attribute.find_last_not_of('\0') + 1);
  return static_cast<uint32_t>((size + 7) / 8 * 8);
}

}  // namespace

FileWriter::FileWriter(const std::string& path)
    : path_(path), file_(path, "-o", Readers::owner), buffer_(sizeof(FileHeader), 0) {}

void FileWriter::append(std::string_view records) {
  constexpr size_t buffer_size = 1 << 20;
  buffer_ += records;
  if (buffer_.size() >= buffer_size) flush();
}

void FileWriter::flush() {
  if (!write_all(file_.descriptor(), buffer_)) fail_to_write(path_, errno);
  flushed_ += buffer_.size();
  buffer_.clear();
}

// The events come last, since a pipe tells of them only among its records.
void FileWriter::finish(const Metadata& metadata, uint64_t modified_unix_ns) {
  FileHeader header = {.size = sizeof header, .data = {sizeof header, position() - sizeof header}};
  file_magic.copy(reinterpret_cast<char*>(&header.magic), sizeof header.magic);

  uint64_t next = position() + metadata.features.size() * sizeof(FileSection);
  const auto append_section = [&](uint64_t size) {
    append(bytes_of(FileSection{next, size}));
    next += size;
  };
  for (const auto& [feature, contents] : metadata.features) {
    header.features[feature / 64] |= uint64_t{1} << feature % 64;
    append_section(contents.size());
  }
  for (const auto& [feature, contents] : metadata.features) append(contents);

  for (const Metadata::Event& event : metadata.events) append(event.ids);
  const uint32_t attribute_size = least_attribute_size(metadata.events);
  header.attribute_entry_size = attribute_size + sizeof(FileSection);
  header.attributes = {position(), metadata.events.size() * header.attribute_entry_size};
  for (const Metadata::Event& event : metadata.events) {
    std::string attribute = event.attribute;
    attribute.resize(attribute_size);
    append(attribute.replace(offsetof(perf_event_attr, size), sizeof attribute_size, bytes_of(attribute_size)));
    append_section(event.ids.size());
  }
  flush();

  const int descriptor = file_.descriptor();
  if (lseek(descriptor, 0, SEEK_SET) != 0 || !write_all(descriptor, bytes_of(header))) {
    fail_to_write(path_, errno);
  }
  const std::array<timespec, 2> times = {
      {{0, UTIME_OMIT},
       {static_cast<time_t>(modified_unix_ns / second), static_cast<long>(modified_unix_ns % second)}}};
  futimens(descriptor, times.data());
  file_.publish();
}

}  // namespace unspool::sources::perf_data
