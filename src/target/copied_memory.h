#pragma once

#include "target/memory.h"
#include "target/snapshot.h"

namespace unspool::target {

// The stack bytes of a snapshot. What it lacks is read from `rest`, if that is given.
class CopiedMemory final : public Memory {
 public:
  explicit CopiedMemory(const Snapshot& snapshot, Memory* rest = nullptr) : snapshot_(snapshot), rest_(rest) {}

  Region view(uint64_t address, std::span<uint8_t> buffer) override {
    if (const Region* part = snapshot_.part_holding(address)) return *part;
    return rest_ != nullptr ? rest_->view(address, buffer) : Region{};
  }

 private:
  const Snapshot& snapshot_;
  Memory* rest_;
};

}  // namespace unspool::target
