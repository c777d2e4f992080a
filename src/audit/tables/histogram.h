#pragma once

#include <cstdint>
#include <map>

namespace unspool::audit {

// Weighted values. Every figure of an empty one is 0.
class Histogram {
 public:
  void add(uint64_t value, uint64_t weight) {
    if (weight != 0) weights_[value] += weight;
    total_ += weight;
  }

  void add(const Histogram& other) {
    for (const auto& [value, weight] : other.weights_) add(value, weight);
  }

  uint64_t total() const { return total_; }
  uint64_t largest() const { return weights_.empty() ? 0 : weights_.rbegin()->first; }

  double mean() const {
    double sum = 0;
    for (const auto& [value, weight] : weights_) sum += static_cast<double>(value) * static_cast<double>(weight);
    return total_ == 0 ? 0 : sum / static_cast<double>(total_);
  }

  uint64_t weight_up_to(uint64_t limit) const {
    uint64_t sum = 0;
    for (const auto& [value, weight] : weights_) sum += value <= limit ? weight : 0;
    return sum;
  }

  // The least value that this many thousandths of the weight do not exceed.
  uint64_t covering(unsigned thousandths) const {
    uint64_t covered = 0;
    for (const auto& [value, weight] : weights_) {
      covered += weight;
      if (covered * 1000 >= total_ * thousandths) return value;
    }
    return 0;
  }

 private:
  std::map<uint64_t, uint64_t> weights_;
  uint64_t total_ = 0;
};

}  // namespace unspool::audit
