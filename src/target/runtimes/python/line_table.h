#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace unspool::target::python {

// The lines of a code object's bytecode, from its co_lnotab or co_linetable.
class LineTable {
 public:
  LineTable() = default;

  // `is_whole` is false if `bytes` are only the table's start.
  LineTable(unsigned minor, uint32_t first_line, std::span<const uint8_t> bytes, bool is_whole);

  // `position` counts bytes. 0 if the instruction has no line, or the table does not reach it.
  uint32_t line_at(uint64_t position) const;

  bool reaches(uint64_t position) const { return !ranges_.empty() && position < ranges_.back().end; }
  size_t size() const { return ranges_.size(); }

 private:
  struct Range {
    uint32_t end;
    uint32_t line;
  };

  void add(uint64_t size, int64_t line);
  void read_increments(int64_t line, std::span<const uint8_t> bytes, bool is_whole);
  void read_ranges(int64_t line, std::span<const uint8_t> bytes);
  void read_locations(int64_t line, std::span<const uint8_t> bytes);

  std::vector<Range> ranges_;  // each starts where the last ends
};

}  // namespace unspool::target::python
