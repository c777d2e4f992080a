#pragma once

#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {

using Words = std::vector<std::string>;

inline Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

// Builds a file of tests/audit/tables/programs, and returns `output`.
inline std::string build(const std::string& source, const std::string& output, const Words& flags) {
  output_of(Words{"gcc", "-O1", "-D_GNU_SOURCE", source_path("tests/audit/tables/programs/" + source), "-o", output} +
            flags);
  return output;
}

// With no code or tables but those of the source.
inline std::string build_rules(const TempFolder& folder, const Words& flags = {}) {
  return build("rules.S", folder / "rules.so", Words{"-shared", "-nostdlib"} + flags);
}

inline Finished tables(const Words& arguments) { return run(Words{tool_path(), "tables"} + arguments); }

}  // namespace unspool::test
