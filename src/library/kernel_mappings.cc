#include "library/kernel_mappings.h"

#include <fcntl.h>

#include "library/system.h"

namespace unspool::library {
namespace {

// The lines are "start-end rwxp offset major:minor inode path", and may be longer than a signal handler can hold.
class MapsReader {
 public:
  struct Line {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    bool executable;
  };

  // The process's file is empty once its main thread has ended. The thread's, under qemu-user, describes the emulator.
  MapsReader() {
    if (!open("/proc/self/maps")) open("/proc/thread-self/maps");
  }
  MapsReader(const MapsReader&) = delete;
  MapsReader& operator=(const MapsReader&) = delete;
  ~MapsReader() { close(); }

  bool next(Line& line) {
    read_fields(line);
    skip_rest();
    return line.end != 0;
  }

  void read_fields(Line& line) {
    line.start = number(16);
    line.end = number(16);
    line.executable = false;
    for (int letter = get(); letter > ' '; letter = get()) line.executable |= letter == 'x';
    line.offset = number(16);
    number(16);
    number(16);
    line.inode = number(10);
  }

  void skip_rest() {
    while (!is_at_line_end()) get();
  }

  // Returns the length, or 0 if the path does not fit with its terminator.
  size_t read_path(char* path, size_t capacity) {
    while (last_ == ' ') get();
    size_t length = 0;
    for (; !is_at_line_end() && length + 1 < capacity; get()) path[length++] = static_cast<char>(last_);
    return is_at_line_end() ? length : 0;
  }

 private:
  static constexpr int end_of_file = -1;

  bool is_at_line_end() const { return last_ == '\n' || last_ == end_of_file; }

  bool open(const char* path) {
    close();
    file_ = system_call(SYS_openat, AT_FDCWD, address_of(path), O_RDONLY | O_CLOEXEC);
    fill();
    return size_ > 0;
  }

  void close() const {
    if (file_ >= 0) system_call(SYS_close, file_);
  }

  void fill() {
    size_ = static_cast<int>(system_call(SYS_read, file_, address_of(buffer_), sizeof buffer_));
    position_ = 0;
  }

  // Also takes the character after the digits.
  uint64_t number(unsigned base) {
    for (uint64_t value = 0;;) {
      const int letter = get();
      if (letter >= '0' && letter <= '9') {
        value = value * base + (letter - '0');
      } else if (letter >= 'a' && letter <= 'f') {
        value = value * base + (letter - 'a' + 10);
      } else {
        return value;
      }
    }
  }

  [[gnu::noinline]] int get() {
    if (position_ >= size_ && last_ != end_of_file) fill();
    return last_ = position_ < size_ ? buffer_[position_++] : end_of_file;
  }

  int64_t file_ = -1;
  int size_ = 0;
  int position_ = 0;
  int last_ = 0;
  uint8_t buffer_[192] = {};
};

}  // namespace

bool find_executable_mapping(uint64_t address, KernelMapping& mapping) {
  MapsReader reader;
  uint64_t file_start = 0;
  uint64_t file_inode = 0;
  for (MapsReader::Line line; reader.next(line) && line.start <= address;) {
    // Some linkers start several segments in a file's first page; the first of those mappings is the file's start.
    const bool continues_file = line.inode == file_inode && line.start == mapping.end;
    if (line.inode != 0 && line.offset == 0 && !continues_file) {
      file_start = line.start;
      file_inode = line.inode;
    }
    mapping = {line.start, line.end, line.inode == file_inode ? file_start : 0};
    if (address < line.end) return line.executable;
  }
  return false;
}

uint64_t find_mapped_file(uint64_t address, char* path, size_t capacity) {
  constexpr char deleted[] = " (deleted)";
  constexpr size_t deleted_length = sizeof deleted - 1;
  MapsReader reader;
  MapsReader::Line line;
  for (reader.read_fields(line); line.end != 0 && line.end <= address; reader.read_fields(line)) reader.skip_rest();
  const bool is_file = line.end != 0 && line.start <= address && line.inode != 0;
  size_t length = is_file ? reader.read_path(path, capacity) : 0;
  if (length > deleted_length &&
      memory_at(address_of(path), length).matches(address_of(path) + length - deleted_length, deleted)) {
    length -= deleted_length;
  }
  path[length] = '\0';
  return is_file ? line.inode : 0;
}

}  // namespace unspool::library
