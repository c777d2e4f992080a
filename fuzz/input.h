#pragma once

// What the fuzzers share. Each defines fuzz(), and is the only source of its program to include this.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <string_view>
#include <vector>

#include "support/failure.h"
#include "unwind/bytes/region.h"

namespace unspool::fuzz {

inline std::string_view text_of(const Region& bytes) { return {reinterpret_cast<const char*>(bytes.data), bytes.size}; }

// Bytes that may hold several parts, with a separator between them.
class Input {
 public:
  explicit Input(const Region& bytes) : whole_(bytes), rest_(text_of(bytes)) {}

  const Region& whole() const { return whole_; }

  // Each part has an allocation of its own, so that a read past its end is noticed. Empty after the last.
  Region next_part(uint64_t address = 0) {
    constexpr std::string_view separator = "<part>";
    const std::string_view text = rest_.substr(0, rest_.find(separator));
    rest_ = text.size() < rest_.size() ? rest_.substr(text.size() + separator.size()) : "";
    const std::vector<uint8_t>& part = parts_.emplace_back(text.begin(), text.end());
    return {part.data(), part.size(), address};
  }

 private:
  Region whole_;
  std::string_view rest_;
  std::list<std::vector<uint8_t>> parts_;
};

inline void require(bool holds, const char* promise) {
  if (holds) return;
  (void)std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

// Reads every byte, which shows a view that reaches outside its memory.
inline void touch(std::string_view text) {
  for (const volatile char& byte : text) (void)+byte;
}

// It may throw Failure, which is the right answer to bad input, and nothing else.
void fuzz(Input& input);

}  // namespace unspool::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): libFuzzer's entry point
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  unspool::fuzz::Input input({data, size, 0});
  try {
    unspool::fuzz::fuzz(input);
  } catch (const unspool::Failure& failure) {
    unspool::fuzz::touch(failure.what());
  }
  return 0;
}
