#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "binary/go/frames.h"
#include "target/address_space.h"

namespace unspool::target::go {

// A Go function in a process. Addresses are the process's, except in `function`.
struct Code {
  const binary::Binary* binary = nullptr;
  binary::go::Function function;
  uint64_t bias = 0;

  // Nothing unless the address is in Go's code. The mapping may be null.
  static std::optional<Code> at(const Mapping* mapping, uint64_t address);

  // Another function of the same binary.
  std::optional<Code> sibling_at(uint64_t address) const;
  std::optional<Code> sibling(uint32_t index) const;

  const binary::go::Pclntab& table() const { return *binary->go_table(); }
  uint64_t start() const { return function.start + bias; }
  uint64_t end() const { return function.end + bias; }
  Region instructions() const;
  std::optional<binary::go::FrameLayout> layout(uint64_t pc, bool interrupted) const;

  // The function that a direct call just before this address calls.
  std::optional<Code> callee_before(uint64_t return_address) const;

  // Whether a call to this function is one to `other`: it is the same, or soon jumps there.
  bool leads_to(const Code& other) const;

  // Whether the address follows a direct call that leads to this function.
  bool returns_to(uint64_t address) const;

  // A direct call, and the function whose address or closure was loaded last before it, or 0.
  struct Call {
    uint64_t return_address = 0;
    uint64_t function_argument = 0;
  };

  std::vector<Call> calls_to(const Code& callee) const;
};

}  // namespace unspool::target::go
