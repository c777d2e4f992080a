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

// A library of Debian's cross compiler for `triple`, such as "aarch64-linux-gnu".
inline std::string cross_library(const std::string& triple, const std::string& name) {
  return "/usr/" + triple + "/lib/" + name;
}

}  // namespace unspool::test
