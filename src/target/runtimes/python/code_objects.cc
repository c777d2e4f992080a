#include "target/runtimes/python/code_objects.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "support/utf8.h"

namespace unspool::target::python {
namespace {

constexpr uint64_t longest_string = 4096;
constexpr uint64_t longest_line_table = 4 << 20;

class CopiedObjects final : public Memory {
 public:
  explicit CopiedObjects(std::span<const Region> objects) : objects_(objects) {}

  Region view(uint64_t address, std::span<uint8_t> /*buffer*/) override {
    const auto found = std::ranges::find_if(objects_, [&](const Region& one) { return one.contains(address); });
    return found != objects_.end() ? *found : Region();
  }

 private:
  std::span<const Region> objects_;
};

}  // namespace

std::optional<std::string> CodeObjects::read_string(uint64_t field, Memory& memory) const {
  ObjectExtent extent = {};
  python_string_extent(read_target, &memory, &layout_, field, &extent);
  __u64 width = 0;
  const uint64_t header = python_string_header(
      &layout_, python_word(read_target, &memory, extent.address + layout_.object_size + 16), &width);
  if (header == 0 || (width != 1 && width != 2 && width != 4) || extent.size - header > width * longest_string)
    return std::nullopt;
  std::vector<uint8_t> bytes(extent.size - header);
  if (!bytes.empty() && memory.read(extent.address + header, bytes).size != bytes.size()) return std::nullopt;
  std::string text;
  for (size_t i = 0; i + width <= bytes.size(); i += width) {
    uint32_t character = 0;
    std::memcpy(&character, &bytes[i], width);
    // A file name keeps each byte that is not UTF-8 as a surrogate.
    if (character >= 0xdc80 && character <= 0xdcff) {
      text += static_cast<char>(character);
    } else {
      append_utf8(text, character);
    }
  }
  return text;
}

std::optional<CodeObjects::Code> CodeObjects::read(uint64_t address, Memory& memory) const {
  std::optional<std::string> name = read_string(address + layout_.code_shown_name, memory);
  std::optional<std::string> file = read_string(address + layout_.code_file, memory);
  const std::optional<uint32_t> first_line = memory.read_value<uint32_t>(address + layout_.code_first_line);
  const uint64_t table = python_word(read_target, &memory, address + layout_.code_lines);
  const std::optional<uint64_t> size = memory.read_value<uint64_t>(table + layout_.object_size);
  if (!name || !file || !first_line || *first_line > INT32_MAX || !size) return std::nullopt;
  std::vector<uint8_t> bytes(std::min(*size, longest_line_table));
  if (!bytes.empty()) bytes.resize(memory.read(table + layout_.object_size + 16, bytes).size);
  const bool is_whole = bytes.size() == *size;
  return Code{{std::move(*name), std::move(*file), *first_line},
              LineTable(layout_.minor, *first_line, bytes, is_whole),
              is_whole};
}

CodeObjects::Code& CodeObjects::keep(uint64_t identity, Code code) {
  constexpr uint64_t most_bytes = 32 << 20;
  if (bytes_ > most_bytes) {
    codes_.clear();
    bytes_ = 0;
  }
  bytes_ += 2 * sizeof code + code.call.function.size() + code.call.file.size() + 8 * code.lines.size();
  return codes_[identity] = std::move(code);
}

void CodeObjects::learn(const TickCopy& tick) {
  for (std::span rest = tick.objects; rest.size() >= python_object_count; rest = rest.subspan(python_object_count)) {
    const uint64_t address = rest[0].address;
    const auto frame = std::ranges::find(tick.frames, address,
                                         [](const CopiedFrame& one) -> uint64_t { return one.words[python_code]; });
    if (frame == tick.frames.end() || codes_.contains(frame->words[python_identity])) continue;
    CopiedObjects memory(rest.first(python_object_count));
    if (std::optional<Code> code = read(address, memory)) keep(frame->words[python_identity], std::move(*code));
  }
}

// A freed object may keep its words for a while, but not its count of references.
CodeObjects::Code* CodeObjects::read_live(const CopiedFrame& frame, Memory& heap) {
  const uint64_t address = frame.words[python_code];
  FrameCursor scratch = {};
  if (python_identity_of(read_target, &heap, &layout_, address, &scratch) != frame.words[python_identity])
    return nullptr;
  const uint64_t references = python_word(read_target, &heap, address);
  const bool is_free_list = references % 16 == 0 && references >> 20 == address >> 20;
  if (layout_.is_free_threaded == 0 && (references == 0 || is_free_list)) return nullptr;
  std::optional<Code> code = read(address, heap);
  return code ? &keep(frame.words[python_identity], std::move(*code)) : nullptr;
}

const ManagedFrame* CodeObjects::frame_of(const CopiedFrame& frame, Memory& heap) {
  const auto known = codes_.find(frame.words[python_identity]);
  Code* code = known != codes_.end() ? &known->second : read_live(frame, heap);
  if (code == nullptr)
    return frames_.unread("their code had been freed, or their process had ended, when it was to be read");
  const uint64_t position = frame.words[python_position];
  const bool has_started = static_cast<int64_t>(position) >= 0;
  if (has_started && !code->lines.reaches(position) && !std::exchange(code->has_all_lines, true)) {
    if (Code* whole = read_live(frame, heap)) code = whole;
    code->has_all_lines = true;
  }
  if (code->call.file == "__init__" && code->call.function == "__init__")
    return nullptr;  // what a constructor returns to
  const uint32_t line = has_started ? code->lines.line_at(position) : code->call.first_line;
  const ManagedFrame*& named = code->by_line[line];
  if (named == nullptr) named = frames_.function({{code->call.function, code->call.file, code->call.first_line, line}});
  return named;
}

}  // namespace unspool::target::python
