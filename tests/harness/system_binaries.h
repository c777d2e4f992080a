#pragma once

#include <string>

#include "harness/process.h"

namespace unspool::test {

// Where the compiler finds a library, such as "libc.so.6", or one of its own programs, such as "cc1plus".
inline std::string system_binary(const std::string& name) {
  const std::string line =
      output_of({"g++", (name.starts_with("lib") ? "-print-file-name=" : "-print-prog-name=") + name});
  return line.substr(0, line.find('\n'));
}

}  // namespace unspool::test
