#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "support/warning.h"
#include "unwind/outcome.h"

namespace unspool::verify {

struct VerifyOptions {
  std::vector<std::string> command;
  std::string from;  // each thread runs free until it enters this function; empty to step from the start
  uint64_t max_steps = UINT64_MAX;
  std::optional<Method> only_source;
  bool as_library = false;  // with no source of rules that libunspool lacks
  std::string sysroot;      // of a program for another architecture; empty to look for it
  std::vector<std::string> debug_folders;
};

// Steps the command and compares the unwinder's answer with the true stack at every instruction. Prints the faults and
// a summary, and returns whether there was no fault. Throws Failure if nothing could be stepped.
bool verify_command(const VerifyOptions& options, const Warn& warn, std::FILE* out);

}  // namespace unspool::verify
