#include "sources/perf_data/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "support/clock.h"
#include "support/failure.h"
#include "support/status_line.h"
#include "support/text.h"
#include "unwind/bytes/cursor.h"

namespace unspool::sources::perf_data {
namespace {

constexpr std::string_view reversed_magic = "2ELIFREP";
constexpr std::string_view first_magic = "PERFFILE";
constexpr std::string_view header_in_folder = "/data";

bool is_pipe(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

ByteReader::Source source_of(int descriptor, const std::string& name) {
  return [descriptor, name](std::span<uint8_t> room) -> size_t {
    ssize_t count = 0;
    do {
      count = read(descriptor, room.data(), room.size());
    } while (count < 0 && errno == EINTR);
    if (count < 0) throw Failure("cannot read {}: {}", name, error_text());
    return count;
  };
}

std::unique_ptr<FileBytes> copy_to_temporary_file(ByteReader& pipe, const std::string& name) {
  const char* chosen = secure_getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
  const auto failure = [&] {
    return Failure("cannot keep a copy of {} in '{}': {}; set TMPDIR, or name the file itself", name, folder,
                   error_text());
  };
  std::string path = folder + "/unspool-XXXXXX";
  Descriptor copy(mkostemp(path.data(), O_CLOEXEC));
  if (!copy || unlink(path.c_str()) != 0) throw failure();
  StatusLine status;
  for (Region piece; !(piece = pipe.peek(ByteReader::longest_peek)).empty(); pipe.skip(piece.size)) {
    if (!write_all(copy.get(), {reinterpret_cast<const char*>(piece.data), piece.size})) throw failure();
    if (status.is_due()) status.show(fmt::format("unspool: received {} MB", piece.end() / 1'000'000));
  }
  std::unique_ptr<FileBytes> bytes = FileBytes::load(std::move(copy));
  if (!bytes) throw failure();
  return bytes;
}

}  // namespace

bool is_perf_data(const std::string& path) {
  if (path == "-" || is_pipe(path)) return true;
  const Descriptor file = open_regular_file(is_folder(path) ? path + std::string(header_in_folder) : path);
  std::array<char, file_magic.size()> start = {};
  if (!file || read(file.get(), start.data(), start.size()) < 0) return false;
  const std::string_view magic(start.data(), start.size());
  return magic == file_magic || magic == reversed_magic || magic == first_magic;
}

File::File(const std::string& path, Passes passes) : name_(path == "-" ? "standard input" : "'" + path + "'") {
  if (path == "-") {
    if (isatty(STDIN_FILENO) != 0)
      throw Failure("standard input is a terminal; pipe 'perf record -o -' in, or name a file");
    open_pipe(Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)), passes);
  } else if (is_pipe(path)) {
    open_pipe(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), passes);
  } else if (is_folder(path)) {
    open_folder(path);
  } else {
    read_header(load(path));
    read_layout();
    if (features_.contains(feature_folder)) {
      throw Failure("{} is one file of a recording made with --threads; name its folder", name_);
    }
  }
}

void File::open_pipe(Descriptor pipe, Passes passes) {
  struct stat status = {};
  if (!pipe || fstat(pipe.get(), &status) != 0) throw Failure("cannot read {}: {}", name_, error_text());
  if (S_ISREG(status.st_mode) && lseek(pipe.get(), 0, SEEK_CUR) == 0) {
    read_header(load(std::move(pipe)));
    return read_layout();
  }
  ByteReader reader(source_of(pipe.get(), name_));
  read_header(reader.peek(sizeof header_));
  if (is_pipe_form() && passes == Passes::one) {
    reader.skip(pipe_header_size);
    pipe_ = std::move(reader);
    pipe_descriptor_ = std::move(pipe);
  } else {
    files_.push_back(copy_to_temporary_file(reader, name_));
    read_layout();
  }
}

void File::open_folder(const std::string& path) {
  read_header(load(path + std::string(header_in_folder)));
  read_layout();
  std::map<uint64_t, std::string> numbered;
  std::error_code error;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string name = entry.path().filename();
    std::string_view rest = name;
    if (take_until(rest, '.') != "data") continue;
    const uint64_t number = take_number(rest);
    if (name == fmt::format("data.{}", number)) numbered[number] = entry.path();
  }
  if (error) throw Failure("cannot list {}: {}", name_, error.message());
  for (const auto& [number, part] : numbered) parts_.push_back(load(part));
  if (!numbered.empty() && numbered.rbegin()->first != numbered.size() - 1) {
    warnings_.emplace_back("Some of the folder's numbered files are missing, and their records with them.");
  }
}

const Region& File::load(const std::string& path) {
  Descriptor file = open_regular_file(path);
  if (!file) throw Failure("cannot read '{}': {}", path, errno == ENODEV ? "it is not a regular file" : error_text());
  return load(std::move(file));
}

const Region& File::load(Descriptor file) {
  struct stat status = {};
  fstat(file.get(), &status);
  written_unix_ns_ = std::max(written_unix_ns_.value_or(0), status.st_mtim.tv_sec * second + status.st_mtim.tv_nsec);
  std::unique_ptr<FileBytes> bytes = FileBytes::load(std::move(file));
  if (!bytes) throw Failure("cannot read {}: {}", name_, error_text());
  return files_.emplace_back(std::move(bytes))->bytes();
}

void File::read_header(const Region& start) {
  const std::string_view text(reinterpret_cast<const char*>(start.data),
                              std::min<uint64_t>(start.size, sizeof header_));
  if (text.empty()) throw Failure("{} is empty; give it what 'perf record' writes", name_);
  if (text.starts_with(reversed_magic)) {
    throw Failure("{} comes from a big-endian machine, and unspool reads only little-endian files; use perf for it",
                  name_);
  }
  if (text.starts_with(first_magic))
    throw Failure("{} has the format of perf before Linux 3.4; use perf for it", name_);
  if (text.starts_with("SQLite"))
    throw Failure("{} is a recording, not a perf.data; give its path to 'unspool report'", name_);
  if (!text.starts_with(file_magic))
    throw Failure("{} is not a perf.data: it does not start with {}", name_, file_magic);

  const bool has_size = start.read(offsetof(FileHeader, size), header_.size);
  if (has_size && is_pipe_form()) return;
  if (!start.read(0, header_)) throw Failure("{} is cut short within its header; copy it or record it again", name_);
  if (header_.size < sizeof header_) throw Failure("{} is damaged: its header has an impossible size", name_);
}

void File::read_layout() {
  if (is_pipe_form()) return parts_.push_back(bytes().from(pipe_header_size));
  read_attributes();
  const FileSection& data = header_.data;
  if (data.offset < sizeof header_)
    throw Failure("{} is damaged: its header does not say where the records are", name_);
  const Region records = bytes().from(data.offset, data.size == 0 ? UINT64_MAX : data.size);
  parts_.push_back(records);
  is_unfinished_ = data.size == 0 || records.size < data.size;
  if (data.size == 0) {
    warnings_.emplace_back(
        "The file is unfinished: perf was killed, or is still writing. Its last samples and its list of build ids are "
        "missing.");
  } else if (is_unfinished_) {
    warnings_.push_back(
        fmt::format("The file is cut short: it has {} of its {} bytes of records, and no list of build ids.",
                    records.size, data.size));
  } else {
    read_features();
  }
}

void File::read_attributes() {
  const uint64_t entry_size = header_.attribute_entry_size;
  if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(FileSection) || header_.attributes.size < entry_size) {
    throw Failure("{} is damaged: its header describes no event", name_);
  }
  if (!bytes().contains(header_.attributes.offset, header_.attributes.size)) {
    throw Failure("{} is cut short or damaged: its list of events is not all there; copy it or record it again", name_);
  }
  for (const auto& [attribute, ids] : stored_events()) description_.events.add(attribute, ids);
}

std::vector<File::StoredEvent> File::stored_events() const {
  std::vector<StoredEvent> events;
  if (is_pipe_form()) return events;
  const uint64_t entry_size = header_.attribute_entry_size;
  uint64_t id_bytes_left = bytes().size;  // the lists of a damaged file may overlap
  for (Cursor cursor(bytes().from(header_.attributes.offset, header_.attributes.size));
       cursor.remaining() >= entry_size;) {
    const Region attribute = cursor.take(entry_size - sizeof(FileSection));
    const auto section = cursor.read<FileSection>();
    const Region ids = bytes().from(section.offset, std::min(section.size, id_bytes_left));
    id_bytes_left -= ids.size;
    events.push_back({attribute, ids});
  }
  return events;
}

void File::read_features() {
  Cursor table(bytes().from(header_.data.offset + header_.data.size));
  bool is_whole = true;
  for (unsigned feature = 0; feature < 8 * sizeof header_.features; ++feature) {
    if ((header_.features[feature / 64] >> feature % 64 & 1) == 0) continue;
    const auto section = table.read<FileSection>();
    const Region contents = bytes().from(section.offset, section.size);
    description_.read_feature(feature, contents);
    if (table.ok() && contents.size == section.size) {
      features_[feature] = contents;
    } else {
      is_whole = false;
    }
  }
  if (!is_whole) {
    warnings_.emplace_back(
        "The file is cut short or damaged after its last record, where build ids and event names are kept.");
  }
}

ByteReader File::read_part(size_t part) {
  if (!pipe_descriptor_) return ByteReader(parts_[part]);
  if (!pipe_) throw Failure("cannot read {} a second time", name_);
  return std::exchange(pipe_, std::nullopt).value();
}

uint64_t File::record_bytes() const {
  uint64_t sum = 0;
  for (const Region& part : parts_) sum += part.size;
  return sum;
}

uint64_t File::written_unix_ns() const { return written_unix_ns_.value_or(now_ns(CLOCK_REALTIME)); }

void File::release_pages(size_t part, uint64_t end) const {
  for (const std::unique_ptr<FileBytes>& file : files_) {
    if (file->bytes().data + parts_[part].address == parts_[part].data) file->release_pages(end);
  }
}

}  // namespace unspool::sources::perf_data
