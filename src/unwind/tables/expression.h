#pragma once

#include <cstdint>

#include "unwind/bytes/region.h"

namespace unspool {

constexpr unsigned max_expression_steps = 1024;
constexpr unsigned max_expression_depth = 16;  // real tables need 3, and it counts against a handler's stack

enum class EvaluationError : uint8_t { none, malformed, unknown_register, unreadable_memory };

// The frame in which a rule is evaluated.
class FrameContext {
 public:
  virtual bool read_register(uint64_t number, uint64_t& value) const = 0;
  virtual bool read_word(uint64_t address, uint64_t& value) const = 0;

  // What to add to a link-time address in the frame's module.
  virtual uint64_t load_bias() const = 0;

 protected:
  ~FrameContext() = default;
};

// The bytes of the expression that is stored, after its length, at `position`.
Region expression_at(const Region& expressions, int32_t position);

// Evaluates a DWARF expression. `cfa`, unless null, is pushed first.
EvaluationError evaluate_expression(const Region& expression, const FrameContext& frame, const uint64_t* cfa,
                                    uint64_t& result);

// Whether the expression is [base + offset] + addend, and nothing more.
bool is_load_plus_constant(const Region& expression, unsigned base, int32_t& offset, int32_t& addend);

}  // namespace unspool
