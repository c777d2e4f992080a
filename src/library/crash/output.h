#pragma once

#include <cstdint>

#include "library/crash/line.h"

namespace unspool::library {

// A descriptor, and the file that it had when it was given.
struct Destination {
  static Destination of(int fd);

  bool is_open() const { return fd >= 0; }
  bool operator==(const Destination&) const = default;

  int fd = -1;
  uint64_t device = 0;
  uint64_t inode = 0;
};

// Writes lines without raising a signal, waiting for ever, or touching a file that has taken over the descriptor.
class Output {
 public:
  explicit Output(const Destination& destination) : destination_(destination) {}

  // Does nothing after an error.
  void write(Line& line);
  int error() const { return error_; }

 private:
  int write_all(const char* bytes, uint64_t size) const;

  Destination destination_;
  int error_ = 0;
};

}  // namespace unspool::library
