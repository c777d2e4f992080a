#pragma once

#include <cstdint>
#include <string>

#include "support/json_writer.h"

namespace unspool::report {

// A JSON string of numbers, each in base 26 from the lowest digit. The last digit is a small letter, and the others
// are capitals.
class PackedNumbers {
 public:
  void add(uint64_t number) {
    for (; number >= 26; number /= 26) text_ += static_cast<char>('A' + number % 26);
    text_ += static_cast<char>('a' + number);
  }

  RawJson finish() { return {text_ += '"'}; }

 private:
  std::string text_ = "\"";
};

}  // namespace unspool::report
