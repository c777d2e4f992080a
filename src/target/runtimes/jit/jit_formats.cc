#include "target/runtimes/jit/jit_formats.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "support/text.h"
#include "unwind/bytes/cursor.h"

namespace unspool::target::jit {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// A number and the blanks after it.
std::optional<uint64_t> take_hex(std::string_view& line) {
  if (line.starts_with("0x") || line.starts_with("0X")) line.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(line.begin(), line.end(), value, 16);
  if (error != std::errc() || end == line.end() || (*end != ' ' && *end != '\t')) return std::nullopt;
  line = trimmed({end, line.end()});
  return value;
}

}  // namespace

std::vector<GeneratedFunction> parse_perf_map(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  text = text.substr(0, text.rfind('\n') + 1);  // the name in a last line without an end may be cut
  std::vector<GeneratedFunction> functions;
  while (!text.empty()) {
    std::string_view line = trimmed(take_until(text, '\n'));
    const std::optional<uint64_t> start = take_hex(line);
    const std::optional<uint64_t> size = start ? take_hex(line) : std::nullopt;
    if (size) functions.push_back({*start, *size, line});
  }
  return functions;
}

std::optional<std::vector<GeneratedFunction>> parse_jitdump(const Region& file) {
  constexpr uint32_t magic = 0x4a695444;
  constexpr uint32_t least_header_size = 40;
  constexpr uint32_t record_header_size = 16;
  enum : uint32_t { load_record, move_record, unwind_record = 4 };

  Cursor cursor(file);
  if (cursor.u32() != magic) return std::nullopt;
  cursor.skip(4);  // the version
  const uint32_t header_size = cursor.u32();
  cursor.skip(20);  // the machine, the process and the time
  const bool counts_cycles = (cursor.u64() & 1) != 0;
  if (!cursor.ok() || header_size < least_header_size) return std::nullopt;
  cursor.skip(header_size - least_header_size);

  std::vector<GeneratedFunction> functions;
  std::unordered_map<uint64_t, GeneratedFunction> loaded;  // by the index of the code
  Region next_eh_frame;
  while (cursor.remaining() >= record_header_size) {
    const uint32_t kind = cursor.u32();
    const uint32_t size = cursor.u32();
    const uint64_t time = cursor.u64();
    if (size < record_header_size) break;
    Cursor record(cursor.take(size - record_header_size));
    if (kind == unwind_record) {
      const uint64_t data_size = record.u64();
      const uint64_t index_size = record.u64();  // of the .eh_frame_hdr, which comes last
      record.skip(8);
      next_eh_frame = record.take(data_size - index_size);
    }
    if (kind != load_record && kind != move_record) continue;
    record.skip(kind == load_record ? 16 : 24);  // the thread, the mapping, and where moved code was
    GeneratedFunction function = {.start = record.u64(), .size = record.u64()};
    if (!counts_cycles) function.earliest_ns = function.latest_ns = time;
    GeneratedFunction& original = loaded[record.u64()];
    if (kind == load_record) {
      const Region text = record.zero_terminated();
      const Region rest = record.rest();
      original = {.name = {reinterpret_cast<const char*>(text.data), text.size},
                  .instructions = rest.from(rest.end() - function.size),
                  .eh_frame = std::exchange(next_eh_frame, {})};
    }
    function.name = original.name;
    function.instructions = original.instructions.moved_to(function.start);
    function.eh_frame = original.eh_frame.moved_to(function.start + (function.size + 7) / 8 * 8);
    if (record.ok() && !function.name.empty()) functions.push_back(function);
  }
  const auto time = &GeneratedFunction::latest_ns;
  if (!std::ranges::is_sorted(functions, {}, time)) std::ranges::sort(functions, {}, time);
  return functions;
}

}  // namespace unspool::target::jit
