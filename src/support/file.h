#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace unspool {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  void close();

 private:
  int number_ = -1;
};

// Opens a regular file for reading. A device or a pipe is never opened: that could block or have effects.
// On failure errno says why: EISDIR for a folder, ENODEV for anything else that is not a regular file.
Descriptor open_regular_file(const std::string& path);

// The same for a path that another user may control: it is taken from their root, and no symbolic link is followed.
Descriptor open_without_links(const Descriptor& root, const std::string& path);

// The whole of a file, such as one in /proc. On failure errno says why.
std::optional<std::string> read_file(const std::string& path);

// Writes everything or returns false with errno set.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace unspool
