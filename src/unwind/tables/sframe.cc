#include "unwind/tables/sframe.h"

#include <elf.h>

namespace unspool {
namespace {

constexpr uint16_t magic = 0xdee2;
constexpr uint8_t flag_sorted = 1;
constexpr uint8_t flag_frame_pointer = 2;
constexpr uint8_t flag_field_relative = 4;

// The format fixes each ABI's registers, by their DWARF numbers.
struct Abi {
  uint16_t machine;
  uint8_t sp;
  uint8_t fp;
  uint8_t return_column;
};

constexpr Abi abi_of(uint8_t number) {
  if (number == 2) return {EM_AARCH64, 31, 29, 30};
  return number == 3 ? Abi{EM_X86_64, 7, 6, 16} : Abi{};
}

// What a row's info byte says of the words that follow it.
constexpr unsigned word_size_of(uint8_t info) { return 1U << (info >> 5 & 3); }
constexpr unsigned word_count_of(uint8_t info) { return info >> 1 & 15; }

void start_row(const Abi& abi, const SframeFunction& function, Row& row) {
  row.reset(abi.return_column);
  row.describes_all_saves = false;
  row.signal_frame = function.signal_frame;
}

// A control word, then an offset unless the control word is 0, which means that there is no rule.
bool read_flexible_rule(Cursor& words, unsigned word_size, Rule& rule) {
  const uint64_t control = words.at_end() ? 0 : words.unsigned_integer(word_size);
  if (control == 0) return false;
  const bool from_register = (control & 1) != 0;
  const bool in_memory = (control & 2) != 0;
  if ((control & 4) != 0 || control >> 3 >= UINT8_MAX) words.fail();
  rule.kind = from_register ? (in_memory ? Rule::Kind::at_register : Rule::Kind::is_register)
                            : (in_memory ? Rule::Kind::at_cfa : Rule::Kind::is_cfa);
  rule.base = static_cast<uint8_t>(control >> 3);
  rule.operand = static_cast<int32_t>(words.signed_integer(word_size));
  return true;
}

bool read_flexible_words(Cursor& words, unsigned word_size, const Abi& abi, Row& row) {
  Rule rule = {};
  if (!read_flexible_rule(words, word_size, rule)) return false;
  if (rule.kind == Rule::Kind::is_register) row.cfa = {CfaRule::Kind::register_offset, rule.base, rule.operand, 0};
  if (rule.kind == Rule::Kind::at_register) row.cfa = {CfaRule::Kind::loaded, rule.base, 0, rule.operand};
  if (read_flexible_rule(words, word_size, rule)) row.set(abi.return_column, rule);
  if (read_flexible_rule(words, word_size, rule)) row.set(abi.fp, rule);
  return row.cfa.kind != CfaRule::Kind::none;
}

}  // namespace

SframeTable::Error SframeTable::parse(const Region& bytes) {
  Cursor header(bytes);
  if (header.u16() != magic) return Error::not_sframe;
  address_ = bytes.address;
  version_ = header.u8();
  flags_ = header.u8();
  abi_ = header.u8();
  fixed_fp_ = header.read<int8_t>();
  fixed_return_ = header.read<int8_t>();
  const uint8_t auxiliary_size = header.u8();
  function_count_ = header.u32();
  header.u32();  // the number of rows
  const uint32_t row_area_size = header.u32();
  const uint32_t index_offset = header.u32();
  const uint32_t row_area_offset = header.u32();
  header.skip(auxiliary_size);
  if (!header.ok()) return Error::cut_short;
  if (version_ < 1 || version_ > 3) return Error::unknown_version;

  // A new flag has changed the meaning of addresses before.
  const unsigned known_flags =
      flag_sorted | (version_ < 3 ? flag_frame_pointer : 0) | (version_ > 1 ? flag_field_relative : 0);
  if ((flags_ & ~known_flags) != 0) return Error::unknown_flags;
  if (machine() == EM_NONE) return Error::unknown_abi;
  Cursor index(header);
  index.skip(index_offset);
  index_ = index.take(uint64_t{function_count_} * entry_size());
  header.skip(row_area_offset);
  row_area_ = header.take(row_area_size);
  return index.ok() && header.ok() ? Error::none : Error::cut_short;
}

uint16_t SframeTable::machine() const { return abi_of(abi_).machine; }

// Sets the function's start and end, and gives the rest of its entry.
Cursor SframeTable::read_range(uint32_t number, SframeFunction& function) const {
  const uint64_t field = entry_address(number);
  Cursor entry(index_.from(field, entry_size()));
  // Only GNU ld sorts a table, and before the flag existed only it made the starts relative to the section.
  const bool from_section = (flags_ & (flag_field_relative | flag_sorted)) == flag_sorted;
  function.start = (from_section ? address_ : field) + entry.signed_integer(version_ == 3 ? 8 : 4);
  function.end = function.start + entry.u32();
  return entry;
}

bool SframeTable::function(uint32_t number, SframeFunction& function) const {
  Cursor entry = read_range(number, function);
  Cursor data(row_area_);
  data.skip(entry.u32());

  Cursor& attributes = version_ == 3 ? data : entry;
  function.row_count = version_ == 3 ? attributes.u16() : attributes.u32();
  const uint8_t info = attributes.u8();
  const uint8_t type = version_ == 3 ? attributes.u8() & 0x1f : 0;
  constexpr uint8_t plt_entry_size = 16;  // version 1 states no size, and repeats rows only in a PLT
  const uint8_t repeat_size = version_ == 1 ? plt_entry_size : attributes.u8();
  const bool repeats = (info & 0x10) != 0;
  function.start_size = static_cast<uint8_t>(1U << (info & 3));
  function.repeat_size = repeats ? repeat_size : 0;
  function.flexible = type == 1;
  function.signal_frame = version_ == 3 && (info & 0x80) != 0;
  function.outermost = version_ == 3 && function.row_count == 0 && !function.signal_frame && !function.flexible;
  function.rows = data.rest();
  return entry.ok() && data.ok() && (info & 0x0f) <= 2 && type <= 1 && (!repeats || repeat_size != 0) &&
         function.end >= function.start;
}

TableError SframeTable::find_function(uint64_t address, SframeFunction& function) const {
  const bool sorted = (flags_ & flag_sorted) != 0;
  uint32_t after = function_count_;  // no function from here on starts at or before the address
  for (uint32_t first = 0; sorted && first < after;) {
    const uint32_t middle = first + (after - first) / 2;
    read_range(middle, function);
    if (function.start <= address) {
      first = middle + 1;
    } else {
      after = middle;
    }
  }
  for (uint32_t number = after; number-- > 0;) {
    read_range(number, function);
    if (function.covers(address)) return this->function(number, function) ? TableError::none : TableError::bad_operand;
    // An empty function may share its address with the one that is wanted, and sort after it.
    if (sorted && function.start != function.end) break;
  }
  return TableError::not_covered;
}

TableError SframeTable::find_row(const SframeFunction& function, uint64_t address, Row& row) const {
  if (function.outermost) {
    start_row(abi_of(abi_), function, row);
    row.set(row.return_column, {Rule::Kind::undefined, 0, 0});
    return TableError::none;
  }
  uint64_t offset = address - function.start;
  if (function.repeat_size != 0) offset %= function.repeat_size;
  Cursor rows(function.rows);
  Cursor found;
  uint32_t found_start = 0;
  for (uint32_t i = 0; i < function.row_count; ++i) {
    const Cursor candidate = rows;
    const auto start = static_cast<uint32_t>(rows.unsigned_integer(function.start_size));
    if (start > offset) break;
    const uint8_t info = rows.u8();
    rows.skip(uint64_t{word_size_of(info)} * word_count_of(info));
    if (!rows.ok() || start < found_start) return TableError::bad_operand;
    found = candidate;
    found_start = start;
  }
  if (found.at_end()) return TableError::not_covered;
  return read_row(function, found, found_start, row) ? TableError::none : TableError::bad_operand;
}

bool SframeTable::read_row(const SframeFunction& function, Cursor& cursor, uint32_t& start, Row& row) const {
  const Abi abi = abi_of(abi_);
  start = static_cast<uint32_t>(cursor.unsigned_integer(function.start_size));
  const uint8_t info = cursor.u8();
  const unsigned word_size = word_size_of(info);
  Cursor words(cursor.take(uint64_t{word_size} * word_count_of(info)));
  if (!cursor.ok() || word_size > 4) return false;

  start_row(abi, function, row);
  row.return_address_signed = (info & 0x80) != 0;
  if (words.at_end()) {
    row.set(abi.return_column, {Rule::Kind::undefined, 0, 0});
    return true;
  }
  if (fixed_return_ != 0) row.set(abi.return_column, {Rule::Kind::at_cfa, 0, fixed_return_});
  if (fixed_fp_ != 0) row.set(abi.fp, {Rule::Kind::at_cfa, 0, fixed_fp_});
  if (function.flexible) return read_flexible_words(words, word_size, abi, row) && words.ok() && words.at_end();

  const auto offset = [&] { return static_cast<int32_t>(words.signed_integer(word_size)); };
  row.cfa = {CfaRule::Kind::register_offset, (info & 1) != 0 ? abi.sp : abi.fp, offset(), 0};
  if (fixed_return_ == 0 && !words.at_end()) row.set(abi.return_column, {Rule::Kind::at_cfa, 0, offset()});
  if (!words.at_end()) row.set(abi.fp, {Rule::Kind::at_cfa, 0, offset()});
  return words.at_end();
}

}  // namespace unspool
