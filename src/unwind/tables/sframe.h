#pragma once

// SFrame, versions 1 to 3. Its rows give the CFA, the return address and fp, and nothing else.

#include <cstdint>

#include "unwind/bytes/cursor.h"
#include "unwind/bytes/region.h"
#include "unwind/tables/row.h"

namespace unspool {

constexpr uint32_t sframe_segment = 0x6474e554;  // PT_GNU_SFRAME, which older headers lack

struct SframeFunction {
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t row_count = 0;
  uint8_t start_size = 0;   // of each row's start field
  uint8_t repeat_size = 0;  // if not 0, the rows describe one of a run of equal stubs of this size
  bool flexible = false;
  bool signal_frame = false;
  bool outermost = false;  // as a whole; it has no rows then
  Region rows;

  bool covers(uint64_t address) const { return address >= start && address < end; }
};

class SframeTable {
 public:
  enum class Error : uint8_t { none, not_sframe, unknown_version, unknown_flags, unknown_abi, cut_short };

  // Reads the table at the start of `bytes`.
  Error parse(const Region& bytes);

  uint8_t version() const { return version_; }
  uint8_t flags() const { return flags_; }
  uint16_t machine() const;
  uint32_t function_count() const { return function_count_; }

  // Linkers that do not know the format put their inputs' tables one after another. The next would start here.
  uint64_t next_table() const { return (row_area_.end() + 7) & ~uint64_t{7}; }

  uint64_t entry_address(uint32_t number) const { return index_.address + uint64_t{number} * entry_size(); }

  // False if its entry is damaged.
  bool function(uint32_t number, SframeFunction& function) const;

  // By bisection if the table is sorted, and otherwise by a pass.
  TableError find_function(uint64_t address, SframeFunction& function) const;

  // A signal's trampoline may have no rows, and is then not covered: the walker knows it by its instructions.
  TableError find_row(const SframeFunction& function, uint64_t address, Row& row) const;

  // Reads the row at `cursor`, and where in the function it starts.
  bool read_row(const SframeFunction& function, Cursor& cursor, uint32_t& start, Row& row) const;

 private:
  unsigned entry_size() const { return version_ == 1 ? 17 : (version_ == 2 ? 20 : 16); }
  Cursor read_range(uint32_t number, SframeFunction& function) const;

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
