#pragma once

#include <cstdint>

namespace unspool {

// The memory of a thread whose instructions are interpreted. A refused access has no effect.
class InterpretedMemory {
 public:
  virtual bool load(uint64_t address, unsigned size, uint64_t& value) = 0;
  virtual bool store(uint64_t address, unsigned size, uint64_t value) = 0;

 protected:
  ~InterpretedMemory() = default;
};

}  // namespace unspool
