#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <utility>

namespace unspool::sources {

// Keeps a buffer of samples from filling, without bias: it picks sampling periods at random intervals, and gives the
// sample that holds a picked period the count of all the periods since the last pick.
class Thinner {
 public:
  // The mean interval for a buffer: 1 until it is half full. With the square, the free room shrinks only as 1/time.
  static uint64_t stride_for(uint64_t used, uint64_t capacity) {
    const double ratio =
        static_cast<double>(capacity) / 2 / static_cast<double>(capacity - std::min(used, capacity - 1));
    return static_cast<uint64_t>(std::clamp(ratio * ratio, 1.0, 4096.0));
  }

  // The count that a sample is kept with, or 0 if it is left out.
  uint64_t pass(uint64_t count, uint64_t stride) {
    passed_ += count;
    if (stride == 1) {
      interval_ = 1;
      return std::exchange(passed_, 0);
    }
    uint64_t kept = 0;
    while (passed_ >= interval_) {
      passed_ -= interval_;
      kept += std::exchange(interval_, std::uniform_int_distribution<uint64_t>(1, 2 * stride - 1)(random_));
    }
    return kept;
  }

 private:
  std::minstd_rand random_{std::random_device()()};
  uint64_t passed_ = 0;  // periods since the last pick
  uint64_t interval_ = 1;
};

}  // namespace unspool::sources
