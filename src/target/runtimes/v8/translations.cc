#include "target/runtimes/v8/translations.h"

#include <algorithm>
#include <array>

#include "unwind/bytes/cursor.h"

namespace unspool::target::v8 {
namespace {

uint32_t read_bytes(Cursor& cursor, unsigned count) {
  uint64_t value = 0;
  for (unsigned i = 0; i < count; ++i) value |= uint64_t{cursor.u8()} << 8 * i;
  return static_cast<uint32_t>(value);
}

int32_t to_signed(uint64_t operand) {
  const auto size = static_cast<int32_t>(operand >> 1 & INT32_MAX);
  return (operand & 1) != 0 ? -size : size;
}

struct Command {
  size_t opcode = 0;
  std::array<uint64_t, 6> operands = {};
};

// The last opcode repeats commands of an earlier translation, and each byte beyond it is that with its operand.
Command read_command(Cursor& cursor, const TranslationFormat& format) {
  const size_t count = format.operand_counts.size();
  Command command = {cursor.u8()};
  if (command.opcode >= count) return {count - 1, {command.opcode - count}};
  for (int i = 0; i < format.operand_counts[command.opcode] - '0'; ++i) command.operands.at(i) = cursor.uleb();
  return command;
}

}  // namespace

// An entry has a return address, an exit and a trampoline, both plus one, and the registers that hold objects. Maglev
// has a longer header, and a further byte in each entry.
std::vector<Safepoint> read_safepoints(std::span<const uint8_t> table, const Layout& layout, bool is_maglev) {
  constexpr uint64_t maglev_header_size = 16;
  Cursor cursor({table.data(), table.size(), 0});
  cursor.skip(layout.safepoints_length);
  const uint32_t length = cursor.u32();
  const uint32_t sizes = cursor.u32();
  const unsigned offset_size = sizes >> 4 & 7;
  if ((sizes & 1) == 0 || offset_size == 0) return {};
  if (is_maglev) cursor.skip(maglev_header_size - cursor.address());
  std::vector<Safepoint> safepoints;
  for (uint32_t i = 0; i < length && cursor.ok(); ++i) {
    const uint32_t offset = read_bytes(cursor, offset_size);
    const uint32_t exit = read_bytes(cursor, sizes >> 7 & 7);
    const uint32_t trampoline = read_bytes(cursor, offset_size);
    cursor.skip((sizes >> 1 & 7) + (is_maglev ? 1 : 0));
    if (cursor.ok() && offset != 0 && exit != 0) safepoints.push_back({offset, exit - 1, trampoline - 1});
  }
  std::ranges::sort(safepoints, {}, &Safepoint::return_offset);
  return safepoints;
}

// It begins with the distance back to the translation that it may repeat from, and its counts of all frames and of
// JavaScript's. A repeated command is the one at the same index there. The first four opcodes begin JavaScript's
// frames, and the first two the interpreter's.
std::vector<TranslatedFrame> read_translation(std::span<const uint8_t> translations, uint64_t offset,
                                              const TranslationFormat& format) {
  constexpr int most_commands = 1 << 16;
  constexpr int32_t most_frames = 256;
  if (format.operand_counts.empty()) return {};
  const Region bytes = {translations.data(), translations.size(), 0};
  Cursor own(bytes.from(offset));
  const Command first = read_command(own, format);
  if (!own.ok() || first.opcode - format.begin_opcode > 1) return {};
  Cursor basis(bytes.from(offset - first.operands[0]));
  read_command(basis, format);

  std::vector<TranslatedFrame> frames;
  int32_t frames_left = to_signed(first.operands[2]);
  uint64_t repeats = 0;
  for (int count = 0; count < most_commands && frames_left > 0 && frames_left <= most_frames; ++count) {
    Command command = read_command(basis, format);
    if (repeats == 0) {
      const Command next = read_command(own, format);
      const bool is_repeat = next.opcode == format.operand_counts.size() - 1;
      if (!own.ok() || (is_repeat && next.operands[0] == 0)) return {};
      repeats = is_repeat ? next.operands[0] : 0;
      if (!is_repeat) command = next;
    }
    if ((repeats > 0 && !basis.ok()) || command.opcode - format.begin_opcode <= 1) return {};
    if (repeats > 0) --repeats;
    if (command.opcode < 2) frames.push_back({to_signed(command.operands[0]), to_signed(command.operands[1])});
    if (command.opcode < 4) --frames_left;
  }
  return frames_left == 0 ? frames : std::vector<TranslatedFrame>();
}

}  // namespace unspool::target::v8
