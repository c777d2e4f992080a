#pragma once

// Go's table of functions, .gopclntab, in the formats of Go 1.18 and 1.20. It gives each function's name, and each
// instruction's frame size, line and inlined calls. Stripping does not remove it.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "unwind/bytes/region.h"

namespace unspool::binary::go {

struct Function {
  uint32_t index = 0;
  uint64_t start = 0;
  uint64_t end = 0;  // includes the padding before the next function
  std::string_view name;
  uint32_t first_line = 0;  // 0 before Go 1.20
  bool is_assembly = false;
  bool is_top_frame = false;
  bool writes_sp = false;   // in a way that frame_size() does not follow
  bool is_wrapper = false;  // made by the compiler, and left out of Go's own stacks
};

// A function, perhaps inlined, and the line that is running in it.
struct SourceFrame {
  std::string_view function;
  uint32_t first_line = 0;
  std::string_view file;
  uint32_t line = 0;
  bool is_wrapper = false;
};

// It owns nothing. Addresses are link-time addresses.
class Pclntab {
 public:
  // From 1.16 on, with the formats that parse() refuses.
  static bool is_header(const Region& bytes);

  // `bytes` start with the header. The offsets of functions count from `text`. Those of inline trees count from the
  // start of `function_data`, which is empty if that is not known.
  static std::optional<Pclntab> parse(const Region& bytes, uint64_t text, const Region& function_data);

  bool has_format_of_1_20() const { return has_first_lines_; }
  uint32_t function_count() const { return function_count_; }

  // Index function_count() gives the end of the last function.
  uint64_t start_of(uint32_t index) const;

  // Nothing if its record is damaged.
  std::optional<Function> function(uint32_t index) const;
  std::optional<Function> find(uint64_t address) const;

  // Whether a function has that name, if only an inlined one.
  bool has_name(std::string_view name) const;

  // How far the function has lowered sp before the instruction. Nothing for padding, and for C code.
  std::optional<int32_t> frame_size(const Function& function, uint64_t address) const;

  bool is_in_inlined_call(const Function& function, uint64_t address) const;

  // Innermost first; the last is `function`. Empty if the tables have no whole answer.
  std::vector<SourceFrame> source_frames(const Function& function, uint64_t address) const;

 private:
  struct Record;

  std::optional<Record> record(uint32_t index) const;
  std::optional<int32_t> value_at(uint32_t table, uint64_t function_start, uint64_t address) const;
  std::string_view file_name(uint32_t unit, int32_t number) const;

  Region names_;
  Region unit_files_;
  Region file_names_;
  Region value_tables_;
  Region functions_;  // pairs of a start and a record's offset, then the records
  Region function_data_;
  uint64_t text_ = 0;
  uint32_t function_count_ = 0;
  uint8_t instruction_unit_ = 1;
  bool has_first_lines_ = false;
  int wrapper_id_ = -1;
};

}  // namespace unspool::binary::go
