#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace unspool::test {

// One line of `unspool report --format folded`.
struct FoldedStack {
  std::string comm;
  std::string incomplete;           // the REASON of "[incomplete: REASON]"; empty for a complete stack
  std::vector<std::string> frames;  // outermost first
  uint64_t count = 0;
};

// Throws on a line that is not "comm;frame;...;frame COUNT".
std::vector<FoldedStack> parse_folded(const std::string& text);

std::vector<std::string> split(const std::string& text, char separator);

}  // namespace unspool::test
