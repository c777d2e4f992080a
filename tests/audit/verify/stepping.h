#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {

using Words = std::vector<std::string>;

inline std::string stepped_program(const std::string& name) { return build_path("tests/audit/verify/" + name); }

inline Words verify_command(const Words& options, const Words& command) {
  Words words = {tool_path(), "verify"};
  words.insert(words.end(), options.begin(), options.end());
  words.emplace_back("--");
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

// The summary of `unspool verify`, or of the trap stepper.
struct Counts {
  uint64_t instructions = 0;
  uint64_t wrong = 0;
  uint64_t cut = 0;
  uint64_t excused = 0;

  explicit Counts(const std::string& output) {
    const size_t middle = output.rfind(" instructions");
    if (middle == std::string::npos) throw std::runtime_error("no summary in: " + output);
    instructions = std::stoull(output.substr(output.rfind('\n', middle) + 1));
    std::string word;
    std::istringstream(output.substr(output.find(':', middle) + 1)) >> wrong >> word >> cut >> word >> excused;
    if (word != "cut,") throw std::runtime_error("a damaged summary in: " + output);
  }
};

}  // namespace unspool::test
