#include "target/runtimes/hotspot/methods.h"

#include <algorithm>
#include <utility>

#include "support/clock.h"
#include "support/utf8.h"
#include "target/runtimes/hotspot/reading.h"

namespace unspool::target::hotspot {
namespace {

// Java's modified UTF-8 codes each half of a surrogate pair by itself. Empty if it is malformed or has a control code.
std::string decode_modified_utf8(Cursor bytes) {
  const auto read_unit = [&]() -> uint32_t {
    const uint32_t lead = bytes.u8();
    if (lead < 0x80) return lead;
    if (lead < 0xc0 || lead >= 0xf0) return 0;
    uint32_t unit = lead & (lead < 0xe0 ? 0x1f : 0x0f);
    for (int rest = lead < 0xe0 ? 1 : 2; rest > 0; --rest) {
      const uint32_t byte = bytes.u8();
      if (byte >> 6 != 2) return 0;
      unit = unit << 6 | (byte & 0x3f);
    }
    return unit;
  };
  std::string text;
  while (!bytes.at_end()) {
    uint32_t character = read_unit();
    if (character < ' ') return "";
    if (character >> 10 == 0xd800 >> 10) character = 0x10000 + ((character & 0x3ff) << 10 | (read_unit() & 0x3ff));
    append_utf8(text, character);
  }
  return text;
}

// Without unloading, only the redefinition of a class frees its pool and methods, and only once no thread runs them.
bool is_fresh(uint64_t read_ns, const Batch& batch) {
  return read_ns == batch.time_ns || (batch.is_quiet && batch.time_ns - read_ns < second);
}

uint32_t read_signed5(Cursor& cursor, unsigned version) {
  const uint32_t value = read_unsigned5(cursor, version);
  return value >> 1 ^ (0 - (value & 1));
}

}  // namespace

ManagedCall JavaMethod::call_at(std::optional<uint32_t> bytecode_index) const {
  const auto line_at = [&](uint32_t index) {
    Line best;
    for (const Line& line : lines) {
      if (line.bytecode_index == index) return line.number;
      if (line.bytecode_index < index && line.bytecode_index >= best.bytecode_index) best = line;
    }
    return best.number;
  };
  return {name, file, line_at(0), bytecode_index ? line_at(*bytecode_index) : 0};
}

std::string external_class_name(std::string name) {
  const size_t mark = name.find_last_not_of("0123456789abcdef");
  if (mark != std::string::npos && mark > 2 && mark + 1 < name.size() &&
      (name.compare(mark - 2, 3, "+0x") == 0 || name.compare(mark - 2, 3, "/0x") == 0)) {
    name.resize(mark - 2);
  }
  std::ranges::replace(name, '/', '.');
  return name;
}

JavaMethod* Methods::find(Memory& memory, uint64_t address, const Batch& batch) {
  constexpr uint64_t most_method_bytes = 64 << 20;
  if (bytes_ > most_method_bytes) {
    entries_.clear();
    classes_.clear();
    bytes_ = 0;
  }
  const auto known = entries_.find(address);
  Entry* old = known != entries_.end() ? &known->second : nullptr;
  if (old != nullptr && batch.is_quiet && is_fresh(old->checked_ns, batch)) {
    old->seen_ns = batch.time_ns;
    return &old->method;
  }
  if (old != nullptr && (std::exchange(old->checked_ns, batch.time_ns) == batch.time_ns || batch.has_ended))
    return &old->method;
  std::optional<Identity> identity = read_identity(memory, address, batch);
  if (old != nullptr) {
    if (identity == old->identity) old->seen_ns = batch.time_ns;
    if (identity ? *identity == old->identity : batch.follows_soon(old->seen_ns)) return &old->method;
    entries_.erase(known);
  }

  std::optional<JavaMethod> method = identity ? read_method(memory, address, *identity) : std::nullopt;
  if (!identity || !method) return nullptr;
  bytes_ += sizeof(Entry) + 2 * method->name.size() + method->file.size() + method->lines.size() * 8;
  method->read_ns = batch.time_ns;
  return &(entries_[address] = {std::move(*identity), std::move(*method), batch.time_ns, batch.time_ns}).method;
}

std::optional<Methods::Identity> Methods::read_identity(Memory& memory, uint64_t address, const Batch& batch) {
  if (address == 0 || address % 8 != 0) return std::nullopt;
  Identity identity;
  identity.const_method = field(memory, address + layout_.method.const_method);
  if (identity.const_method == 0) return std::nullopt;
  identity.pool = field(memory, identity.const_method + layout_.const_method.pool);
  identity.code_size = field<uint16_t>(memory, identity.const_method + layout_.const_method.code_size);
  const Class* holder = class_of(memory, identity.pool, batch);
  if (holder == nullptr) return std::nullopt;
  identity.name = symbol_in_pool(memory, identity.pool, holder->pool_length,
                                 field<uint16_t>(memory, identity.const_method + layout_.const_method.name_index));
  identity.class_name = holder->name;
  return identity.name != 0 ? std::optional(std::move(identity)) : std::nullopt;
}

const Methods::Class* Methods::class_of(Memory& memory, uint64_t pool, const Batch& batch) {
  const auto known = classes_.find(pool);
  if (known != classes_.end() && is_fresh(known->second.read_ns, batch)) return &known->second;
  if (pool == 0) return nullptr;
  const uint64_t klass = field(memory, pool + layout_.pool.holder);
  const std::string name = read_symbol(memory, field(memory, klass + layout_.klass.name));
  // The VM makes a pool of its own for each intrinsic of MethodHandle.
  if (name.empty() || (name != "java/lang/invoke/MethodHandle" && !is_pool_of_its_holder(memory, pool))) return nullptr;

  Class read = {external_class_name(name), "", field<uint32_t>(memory, pool + layout_.pool.length), batch.time_ns};
  const auto file = field<uint16_t>(memory, (layout_.version == 11 ? klass : pool) + layout_.source_file_index);
  read.file = read_symbol(memory, symbol_in_pool(memory, pool, read.pool_length, file));
  if (!read.file.empty()) read.file.insert(0, name, 0, read.name.rfind('.') + 1);
  if (known == classes_.end()) bytes_ += sizeof(Class) + read.name.size() + read.file.size();
  return &(classes_[pool] = std::move(read));
}

std::optional<JavaMethod> Methods::read_method(Memory& memory, uint64_t address, const Identity& identity) const {
  constexpr uint16_t native_flag = 0x100;
  const std::string name = read_symbol(memory, identity.name);
  if (name.empty()) return std::nullopt;
  JavaMethod method;
  method.name = identity.class_name + "." + name;
  method.file = classes_.at(identity.pool).file;
  method.bytecodes = {identity.const_method + layout_.const_method.bytes, identity.code_size};
  method.is_native = (field<uint16_t>(memory, address + layout_.method.access_flags) & native_flag) != 0;
  method.lines = read_lines(memory, identity);
  return method;
}

// The table follows the bytecodes. A byte holds two small increments, or announces two signed numbers.
std::vector<JavaMethod::Line> Methods::read_lines(Memory& memory, const Identity& identity) const {
  constexpr uint8_t has_lines_flag = 1;
  constexpr uint64_t longest_table = 256 << 10;
  const uint64_t start = layout_.const_method.bytes + identity.code_size;
  const uint64_t end = uint64_t{8} * field<uint32_t>(memory, identity.const_method + layout_.const_method.words);
  if ((field<uint8_t>(memory, identity.const_method + layout_.const_method.flags) & has_lines_flag) == 0 || end < start)
    return {};
  const std::vector<uint8_t> bytes =
      read_bytes(memory, identity.const_method + start, std::min(end - start, longest_table));
  Cursor cursor(region_of(bytes));
  std::vector<JavaMethod::Line> lines;
  JavaMethod::Line line;
  while (const uint8_t step = cursor.u8()) {
    line.bytecode_index += step == 0xff ? read_signed5(cursor, layout_.version) : step >> 3;
    line.number += step == 0xff ? read_signed5(cursor, layout_.version) : step & 7;
    lines.push_back(line);
  }
  if (!cursor.ok()) lines.clear();
  return lines;
}

// A freed pool may point to where another class is now. The old pool of a redefined class still has the class's name.
bool Methods::is_pool_of_its_holder(Memory& memory, uint64_t pool) const {
  const uint64_t holder = field(memory, pool + layout_.pool.holder);
  if (field(memory, holder + layout_.klass.pool) == pool) return true;
  const uint64_t name = field(memory, holder + layout_.klass.name);
  const std::vector<uint8_t> slots =
      read_bytes(memory, pool + layout_.pool.bytes, uint64_t{8} * field<uint16_t>(memory, pool + layout_.pool.length));
  for (Cursor cursor(region_of(slots)); !cursor.at_end();) {
    if (cursor.u64() == name) return true;
  }
  return false;
}

uint64_t Methods::symbol_in_pool(Memory& memory, uint64_t pool, uint32_t length, uint16_t index) const {
  if (index == 0 || index >= length) return 0;
  return field(memory, pool + layout_.pool.bytes + uint64_t{8} * index);
}

std::string Methods::read_symbol(Memory& memory, uint64_t symbol) const {
  constexpr uint16_t longest_name = 2048;
  const uint16_t length = symbol != 0 ? field<uint16_t>(memory, symbol + layout_.symbol.length) : 0;
  if (length > longest_name) return "";
  const std::vector<uint8_t> bytes = read_bytes(memory, symbol + layout_.symbol.body, length);
  return decode_modified_utf8(Cursor(region_of(bytes)));
}

}  // namespace unspool::target::hotspot
