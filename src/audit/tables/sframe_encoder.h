#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "audit/tables/frame_rule.h"
#include "audit/tables/machine.h"
#include "unwind/tables/frame_section.h"

namespace unspool::audit {

// Builds an SFrame table of version 2 or 3, as binutils 2.45 and later write them: sorted, and with each function's
// address counted from its own field.
class SframeEncoder {
 public:
  SframeEncoder(const Machine& machine, unsigned version) : machine_(machine), version_(version) {}

  // Why the rule cannot be encoded, or null if it can.
  const char* obstacle(const FrameRule& rule) const;

  // Adds rules that have no obstacle and no gaps, and that lie above all those added before.
  void add(std::span<const RuleSpan> spans, const Cie& cie);

  uint64_t function_count() const { return descriptors_.size(); }
  uint64_t row_count() const { return row_count_; }
  uint64_t size() const;

  // The table as it must be at `address`. Throws Failure if its offsets overflow.
  std::vector<uint8_t> bytes(uint64_t address) const;

 private:
  struct Descriptor {
    flow::AddressRange code;
    uint64_t data_offset = 0;
    uint64_t row_count = 0;
    uint8_t info = 0;
    uint8_t repeat_size = 0;
  };

  uint64_t index_size() const { return descriptors_.size() * (version_ == 2 ? 20 : 16); }
  Rule implied_return_address() const;
  bool fits_default_type(const FrameRule& rule) const;
  void add_descriptor(flow::AddressRange code, std::span<const RuleSpan> rows, uint8_t repeat_size, const Cie& cie);
  void add_row(const FrameRule& rule, bool flexible);

  Machine machine_;
  unsigned version_;
  std::vector<Descriptor> descriptors_;
  std::vector<uint8_t> row_area_;
  uint64_t row_count_ = 0;
};

}  // namespace unspool::audit
