#include "binary/go/pclntab.h"

#include <algorithm>
#include <string>

#include "unwind/bytes/cursor.h"
#include "unwind/elf/sections.h"

namespace unspool::binary::go {
namespace {

constexpr uint32_t magic_1_16 = 0xfffffffa;
constexpr uint32_t magic_1_18 = 0xfffffff0;
constexpr uint32_t magic_1_20 = 0xfffffff1;
constexpr uint32_t absent = UINT32_MAX;
constexpr uint64_t longest_name = 4096;
constexpr uint64_t largest_function = 16 << 20;  // each lookup decodes a table from the function's start
constexpr size_t deepest_inlining = 255;

enum Flag : uint8_t { top_frame = 1, sp_write = 2, assembly = 4 };

uint32_t element(const Region& array, uint64_t index, uint32_t otherwise) {
  array.read(array.address + index * sizeof otherwise, otherwise);
  return otherwise;
}

}  // namespace

// The runtime's struct _func. The tables are offsets in value_tables_, and 0 where there is none.
struct Pclntab::Record {
  uint32_t name = 0;
  uint32_t frame_sizes = 0;
  uint32_t files = 0;
  uint32_t lines = 0;
  uint32_t inline_indexes = 0;
  uint32_t inline_tree = absent;
  uint32_t unit = 0;
  uint32_t first_line = 0;
  uint8_t id = 0;
  uint8_t flags = 0;
};

bool Pclntab::is_header(const Region& bytes) {
  Cursor cursor(bytes);
  const uint32_t magic = cursor.u32();
  return (magic == magic_1_16 || magic == magic_1_18 || magic == magic_1_20) && cursor.u16() == 0 && cursor.u8() != 0 &&
         cursor.u8() == sizeof(uint64_t);
}

std::optional<Pclntab> Pclntab::parse(const Region& bytes, uint64_t text, const Region& function_data) {
  Cursor header(bytes);
  const uint32_t magic = header.u32();
  if (!is_header(bytes) || magic == magic_1_16) return std::nullopt;
  Pclntab table;
  table.text_ = text;
  table.function_data_ = function_data;
  table.has_first_lines_ = magic == magic_1_20;
  header.skip(2);
  table.instruction_unit_ = header.u8();
  header.skip(1);
  const uint64_t count = header.u64();
  header.skip(16);  // the number of files, and the text's address, which Go 1.26 leaves out
  for (Region* part : {&table.names_, &table.unit_files_, &table.file_names_, &table.value_tables_, &table.functions_})
    *part = bytes.from(bytes.address + header.u64());
  if (!header.ok() || count == 0 || count >= std::min<uint64_t>(table.functions_.size / 8, absent)) return std::nullopt;
  table.function_count_ = static_cast<uint32_t>(count);

  // The ids of special functions change between versions, but that of wrappers always follows this one's.
  constexpr std::string_view last_special = "runtime.systemstack_switch";
  for (uint32_t index = 0; index < count && table.wrapper_id_ < 0; ++index) {
    const std::optional<Record> record = table.record(index);
    if (record && record->id != 0 && string_at(table.names_, record->name, last_special.size() + 1) == last_special)
      table.wrapper_id_ = record->id + 1;
  }
  return table;
}

// The names end where the next table begins.
bool Pclntab::has_name(std::string_view name) const {
  const Region names = names_.from(names_.address, unit_files_.address - names_.address);
  const std::string_view all(reinterpret_cast<const char*>(names.data), names.size);
  return all.find(std::string(1, '\0').append(name).append(1, '\0')) != std::string_view::npos;
}

uint64_t Pclntab::start_of(uint32_t index) const { return text_ + element(functions_, uint64_t{2} * index, 0); }

std::optional<Pclntab::Record> Pclntab::record(uint32_t index) const {
  constexpr uint32_t inline_index_table = 2;
  constexpr uint32_t inline_tree_data = 3;
  Cursor cursor(functions_.from(functions_.address + element(functions_, uint64_t{2} * index + 1, absent)));
  Record record;
  const bool is_its_own = text_ + cursor.u32() == start_of(index);
  record.name = cursor.u32();
  cursor.skip(8);  // the size of the arguments, and where deferred calls are run
  record.frame_sizes = cursor.u32();
  record.files = cursor.u32();
  record.lines = cursor.u32();
  const uint64_t table_count = cursor.u32();
  record.unit = cursor.u32();
  if (has_first_lines_) record.first_line = cursor.u32();
  record.id = cursor.u8();
  record.flags = cursor.u8();
  cursor.skip(1);
  const uint64_t data_count = cursor.u8();
  record.inline_indexes = element(cursor.take(4 * table_count), inline_index_table, 0);
  record.inline_tree = element(cursor.take(4 * data_count), inline_tree_data, absent);
  return cursor.ok() && is_its_own ? std::optional(record) : std::nullopt;
}

std::optional<Function> Pclntab::function(uint32_t index) const {
  const std::optional<Record> found = index < function_count_ ? record(index) : std::nullopt;
  if (!found || start_of(index + 1) - start_of(index) > largest_function) return std::nullopt;
  return Function{.index = index,
                  .start = start_of(index),
                  .end = start_of(index + 1),
                  .name = string_at(names_, found->name, longest_name),
                  .first_line = found->first_line,
                  .is_assembly = (found->flags & assembly) != 0,
                  .is_top_frame = (found->flags & top_frame) != 0,
                  .writes_sp = (found->flags & sp_write) != 0,
                  .is_wrapper = found->id == wrapper_id_};
}

std::optional<Function> Pclntab::find(uint64_t address) const {
  uint32_t index = 0;
  for (uint32_t count = function_count_; count > 1; count -= count / 2) {
    if (start_of(index + count / 2) <= address) index += count / 2;
  }
  return address >= start_of(index) && address < start_of(index + 1) ? function(index) : std::nullopt;
}

// A table is pairs of varints: the change of the value, in zigzag form, and the length of code for which that holds.
std::optional<int32_t> Pclntab::value_at(uint32_t table, uint64_t function_start, uint64_t address) const {
  if (table == 0) return std::nullopt;
  Cursor cursor(value_tables_.from(value_tables_.address + table));
  uint32_t value = absent;
  for (uint64_t end = function_start; end <= address;) {
    const auto change = static_cast<uint32_t>(cursor.uleb());
    const uint64_t length = static_cast<uint32_t>(cursor.uleb());
    if ((change == 0 && end != function_start) || length == 0) return std::nullopt;
    value += (change >> 1) ^ (0 - (change & 1));
    end += length * instruction_unit_;
  }
  return static_cast<int32_t>(value);
}

std::optional<int32_t> Pclntab::frame_size(const Function& function, uint64_t address) const {
  return value_at(record(function.index).value_or(Record()).frame_sizes, function.start, address);
}

bool Pclntab::is_in_inlined_call(const Function& function, uint64_t address) const {
  return value_at(record(function.index).value_or(Record()).inline_indexes, function.start, address).value_or(-1) >= 0;
}

std::string_view Pclntab::file_name(uint32_t unit, int32_t number) const {
  if (number < 0) return {};
  return string_at(file_names_, element(unit_files_, uint64_t{unit} + number, absent), longest_name);
}

// An inlined call's entry names an instruction of the function whose line is that of the call.
std::vector<SourceFrame> Pclntab::source_frames(const Function& function, uint64_t address) const {
  const Record own = record(function.index).value_or(Record());
  std::vector<SourceFrame> frames;
  while (frames.size() <= deepest_inlining && address - function.start < function.end - function.start) {
    const std::optional<int32_t> line = value_at(own.lines, function.start, address);
    if (!line) break;
    SourceFrame& frame =
        frames.emplace_back(SourceFrame{function.name, function.first_line,
                                        file_name(own.unit, value_at(own.files, function.start, address).value_or(-1)),
                                        static_cast<uint32_t>(std::max(*line, 0)), function.is_wrapper});
    const int32_t index = value_at(own.inline_indexes, function.start, address).value_or(-1);
    if (index < 0) return frames;

    const uint64_t entry_size = has_first_lines_ ? 16 : 20;
    Cursor entry(function_data_.from(function_data_.address + own.inline_tree + index * entry_size));
    entry.skip(has_first_lines_ ? 0 : 2);  // the parent
    frame.is_wrapper = entry.u8() == wrapper_id_;
    entry.skip(has_first_lines_ ? 3 : 9);  // padding; the call's file and line
    frame.function = string_at(names_, entry.u32(), longest_name);
    address = function.start + entry.u32();
    frame.first_line = has_first_lines_ ? entry.u32() : 0;
    if (!entry.ok() || own.inline_tree == absent) break;
  }
  return {};
}

}  // namespace unspool::binary::go
