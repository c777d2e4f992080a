#include "sources/perf_data/description.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "binary/binary.h"
#include "sources/perf_data/format.h"
#include "support/text.h"
#include "unwind/bytes/cursor.h"

namespace unspool::sources::perf_data {
namespace {

std::string padded_text(const Region& bytes) { return {bytes.data, std::find(bytes.data, bytes.data + bytes.size, 0)}; }

std::string read_string(Cursor& cursor) { return padded_text(cursor.take(cursor.u32())); }

uint16_t machine_named(std::string_view architecture) {
  constexpr std::pair<std::string_view, uint16_t> prefixes[] = {
      {"x86_64", EM_X86_64},
      {"aarch64", EM_AARCH64},
      {"arm64", EM_AARCH64},
      {"arm", EM_ARM},
      {"riscv64", EM_RISCV},
      {"ppc64", EM_PPC64},
      {"loongarch", binary::loongarch_machine},
      {"mips", EM_MIPS},
      {"i", EM_386},
  };
  for (const auto& [prefix, machine] : prefixes) {
    if (architecture.starts_with(prefix)) return machine;
  }
  return EM_NUM;  // not 0, which would mean that the samples have no user mode
}

std::string read_command_line(Cursor& cursor) {
  constexpr size_t longest = 4096;
  const uint32_t count = cursor.u32();
  std::string line(base_name(read_string(cursor)));
  for (uint32_t i = 1; i < count && cursor.ok() && line.size() < longest; ++i) line += ' ' + read_string(cursor);
  return line;
}

void read_event_names(Cursor& cursor, EventList& events) {
  const uint32_t count = cursor.u32();
  const uint32_t attribute_size = cursor.u32();
  for (size_t index = 0; index < std::min<size_t>(count, events.size()); ++index) {
    cursor.skip(attribute_size);
    const uint64_t id_count = cursor.u32();
    std::string name = read_string(cursor);
    cursor.skip(id_count * sizeof(uint64_t));
    if (cursor.ok()) events.rename(index, std::move(name));
  }
}

void read_build_id(Cursor& cursor, Description& description) {
  constexpr uint16_t misc_has_size = 1 << 15;
  constexpr size_t longest_id = 20;
  const auto header = cursor.read<perf_event_header>();
  Cursor entry(cursor.take(header.size - sizeof header));
  entry.skip(sizeof(pid_t));
  const auto id = entry.read<std::array<uint8_t, longest_id + 4>>();
  const unsigned mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  if (!entry.ok() || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER) return;
  const bool has_size = (header.misc & misc_has_size) != 0;
  std::string hex = to_hex({id.data(), has_size ? std::min<size_t>(id[longest_id], longest_id) : longest_id});
  for (constexpr std::string_view padding = "00000000"; !has_size && hex.ends_with(padding);) {
    hex.resize(hex.size() - padding.size());
  }
  if (!hex.empty()) description.build_ids[padded_text(entry.rest())].insert(hex);
}

}  // namespace

void Description::read_feature(uint64_t feature, const Region& contents) {
  Cursor cursor(contents);
  switch (feature) {
    case feature_build_ids:
      while (!cursor.at_end()) read_build_id(cursor, *this);
      break;
    case feature_os_release: kernel_release = read_string(cursor); break;
    case feature_architecture:
      if (const std::string name = read_string(cursor); !name.empty()) machine = machine_named(name);
      break;
    case feature_command_line: command_line = read_command_line(cursor); break;
    case feature_event_names: read_event_names(cursor, events); break;
    case feature_clock: {
      cursor.skip(2 * sizeof(uint32_t));  // the version and the clock's id
      const uint64_t unix_ns = cursor.u64();
      const uint64_t clock_ns = cursor.u64();
      if (cursor.ok()) clock_to_unix_ns = unix_ns - clock_ns;
      break;
    }
    default: break;
  }
}

void Description::read_record(const Region& record) {
  Cursor cursor(record);
  switch (cursor.read<perf_event_header>().type) {
    case record_attribute: {
      uint32_t size = 0;
      cursor.rest().read(cursor.address() + offsetof(perf_event_attr, size), size);
      const Region attribute = cursor.take(std::max<uint32_t>(size, PERF_ATTR_SIZE_VER0));
      if (cursor.ok()) events.add(attribute, cursor.rest());
      break;
    }
    case record_build_id: read_feature(feature_build_ids, record); break;
    case record_feature: {
      const uint64_t feature = cursor.u64();
      read_feature(feature, cursor.rest());
      break;
    }
    case record_event_update: {
      constexpr uint64_t update_of_name = 2;
      const uint64_t kind = cursor.u64();
      const std::optional<size_t> index = events.with_id(cursor.u64());
      if (kind == update_of_name && index) events.rename(*index, padded_text(cursor.rest()));
      break;
    }
    default: break;
  }
}

}  // namespace unspool::sources::perf_data
