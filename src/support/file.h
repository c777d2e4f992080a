#pragma once

#include <cstdint>
#include <initializer_list>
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

// Holds whatever is at `path` without opening it.
Descriptor hold(const std::string& path);

// A path to that very file, for a library or a system call that takes no descriptor.
std::string path_in_proc(const Descriptor& file);

// Opens a regular file for reading. A device or a pipe is never opened: that could block or have effects.
// On failure errno says why: EISDIR for a folder, ENODEV for anything else that is not a regular file.
// This is for a path that the user gave, or the system's own. For any other, see untrusted_path.h.
Descriptor open_regular_file(const std::string& path);

// The same for a file that is held. The rest are openat()'s arguments for it, which serve where there is no /proc.
Descriptor reopen_regular_file(const Descriptor& held, int folder, const std::string& name, int flags);

// By the numbers of <linux/magic.h>.
bool is_on_file_system(const Descriptor& file, std::initializer_list<uint32_t> types);

// The whole of a file, such as one in /proc. On failure errno says why.
std::optional<std::string> read_file(const std::string& path);

// Writes everything or returns false with errno set.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace unspool
