#pragma once

// SFrame, versions 1 to 3. Its rows give the CFA, the return address and fp, and nothing else.

#include <cstdint>

#include "base/cursor.h"
#include "base/region.h"
#include "tables/row.h"

namespace unspool {

struct SframeFunction {
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t row_count = 0;
  uint8_t start_size = 0;   // of each row's start field
  uint8_t repeat_size = 0;  // if not 0, the rows describe one of a run of equal stubs of this size
  bool flexible = false;
  bool signal_frame = false;
  Region rows;
};

class SframeTable {
 public:
  enum class Error : uint8_t { none, not_sframe, unknown_version, unknown_abi, cut_short };

  // Reads the table at the start of `bytes`.
  Error parse(const Region& bytes);

  uint16_t machine() const;
  uint32_t function_count() const { return function_count_; }

  // Linkers that do not know the format put their inputs' tables one after another. The next would start here.
  uint64_t next_table() const { return (row_area_.end() + 7) & ~uint64_t{7}; }

  bool function(uint32_t number, SframeFunction& function) const;

  // Reads the row at `cursor`, and where in the function it starts.
  bool read_row(const SframeFunction& function, Cursor& cursor, uint32_t& start, Row& row) const;

 private:
  unsigned entry_size() const { return version_ == 1 ? 17 : (version_ == 2 ? 20 : 16); }

  uint64_t address_ = 0;
  Region index_;
  Region row_area_;
  uint32_t function_count_ = 0;
  uint8_t version_ = 0;
  uint8_t flags_ = 0;
  uint8_t abi_ = 0;
  int8_t fixed_fp_ = 0;
  int8_t fixed_return_ = 0;
};

}  // namespace unspool
