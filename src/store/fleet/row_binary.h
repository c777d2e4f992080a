#pragma once

// Rows as bytes, in ClickHouse's RowBinary format: numbers are little-endian, and a string or a list starts with its
// length in LEB128. A row type lists its columns in a static visit().

#include <concepts>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"
#include "support/failure.h"
#include "unwind/bytes/cursor.h"

namespace unspool::store {

inline void require_well_formed(bool condition, const char* what) {
  if (!condition) throw Failure("the store is damaged: it has a malformed {}", what);
}

bool have_size(size_t size, const auto&... lists) { return ((lists.size() == size) && ...); }

namespace row_binary {

inline void write_length(std::string& out, uint64_t length) {
  for (; length >= 0x80; length >>= 7) out += static_cast<char>(length | 0x80);
  out += static_cast<char>(length);
}

void write(std::string& out, std::integral auto number) { append_bytes(out, number); }

inline void write(std::string& out, const std::string& text) {
  write_length(out, text.size());
  out += text;
}

template <class Item>
void write(std::string& out, const std::vector<Item>& items) {
  write_length(out, items.size());
  for (const Item& item : items) write(out, item);
}

template <std::integral Number>
void read(Cursor& in, Number& number) {
  number = in.read<Number>();
}

inline void read(Cursor& in, std::string& text) {
  const Region bytes = in.take(in.uleb());
  text.assign(std::string_view(reinterpret_cast<const char*>(bytes.data), bytes.size));
}

template <std::integral Number>
void read(Cursor& in, std::vector<Number>& numbers) {
  const uint64_t count = in.uleb();
  if (count > in.remaining()) in.fail();
  const Region bytes = in.take(count * sizeof(Number));
  numbers.resize(in.ok() ? count : 0);
  if (!numbers.empty()) std::memcpy(numbers.data(), bytes.data, bytes.size);
}

template <class Item>
void read(Cursor& in, std::vector<Item>& items) {
  const uint64_t count = in.uleb();
  if (count > in.remaining()) in.fail();
  items.resize(in.ok() ? count : 0);
  for (Item& item : items) read(in, item);
}

}  // namespace row_binary

template <class Row>
std::string encode(const std::vector<Row>& rows) {
  std::string bytes;
  for (const Row& row : rows)
    Row::visit(row, [&](const auto&... columns) { (row_binary::write(bytes, columns), ...); });
  return bytes;
}

// Calls `take` with each row, which it may move from, and returns the bytes that are left: a part of one.
template <class Row>
std::string_view decode_whole_rows(std::string_view bytes, const auto& take) {
  Cursor in(region_of(bytes));
  for (Row row; !in.at_end(); take(row)) {
    const uint64_t left = in.remaining();
    Row::visit(row, [&](auto&... columns) { (row_binary::read(in, columns), ...); });
    if (!in.ok()) return bytes.substr(bytes.size() - left);
  }
  return {};
}

// Throws Failure if the bytes end within a row.
template <class Row>
void decode(std::string_view bytes, const auto& take) {
  if (!decode_whole_rows<Row>(bytes, take).empty()) throw Failure("a store's rows are damaged or cut short");
}

template <class Row>
std::vector<Row> decode(std::string_view bytes) {
  std::vector<Row> rows;
  decode<Row>(bytes, [&](Row& row) { rows.push_back(std::move(row)); });
  return rows;
}

}  // namespace unspool::store
