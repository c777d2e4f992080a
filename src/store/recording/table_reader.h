#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "profile/profile.h"
#include "store/sqlite/database.h"

namespace unspool::store {

// The rows of one table, in order, with checked access to their columns.
class TableReader {
 public:
  TableReader(Database& database, const char* table, std::string_view columns)
      : TableReader(database, table, columns, fmt::format("SELECT {}, rowid FROM {} ORDER BY rowid", columns, table)) {}

  // Calls `take` with a reader at each row in turn. It is for the largest table.
  static void scan(Database& database, const char* table, std::string_view columns, const auto& take) {
    TableReader rows(database, table, columns,
                     fmt::format("SELECT 1 FROM {} WHERE take_row({}, rowid, ?) ORDER BY rowid", table, columns));
    rows.statement_.scan([&] {
      rows.require_order();
      take(rows);
    });
  }

  bool next() {
    if (!statement_.next_row()) return false;
    require_order();
    return true;
  }

  // For tables whose first column is an id: ids must have no gaps.
  bool next_with_id(size_t id) {
    if (!next()) return false;
    require(number(0) == id, "a missing row");
    return true;
  }

  void require(bool condition, const char* fault) const {
    if (!condition) database_.fail_as_damaged(fmt::format("table '{}' has {}", table_, fault));
  }

  bool is_null(int column) const { return statement_.is_null(column); }
  std::string_view text(int column) const { return statement_.text(column); }

  uint64_t number(int column) const {
    const std::optional<int64_t> value = statement_.integer(column);
    require(value.has_value(), "a value that is not an integer");
    return value.value_or(0);
  }

  uint64_t number_below(int column, uint64_t limit) const {
    const uint64_t value = number(column);
    require(value < limit, "a value out of range");
    return value;
  }

  uint64_t amount(int column) const { return number_below(column, INT64_MAX); }

  std::optional<uint64_t> optional_amount(int column) const {
    return is_null(column) ? std::nullopt : std::optional(amount(column));
  }

  uint32_t word(int column) const { return static_cast<uint32_t>(number_below(column, uint64_t{1} << 32)); }
  uint32_t id(int column, size_t count) const { return static_cast<uint32_t>(number_below(column, count)); }
  uint32_t optional_id(int column, size_t count) const {
    if (const uint64_t value = statement_.integer(column).value_or(-1); value < count)
      return static_cast<uint32_t>(value);
    return is_null(column) ? profile::no_id : id(column, count);
  }

  // The enumerator whose name is in the column.
  template <class Enum>
  Enum named(int column, std::span<const std::string_view> names) const {
    const auto found = std::ranges::find(names, text(column));
    require(found != names.end(), "an unknown kind");
    return static_cast<Enum>(found - names.begin());
  }

 private:
  TableReader(Database& database, const char* table, std::string_view columns, const std::string& sql)
      : database_(database),
        table_(table),
        statement_(database, sql.c_str()),
        rowid_column_(static_cast<int>(std::ranges::count(columns, ',')) + 1) {
    // Such a value need not be in the file, so the file's size would not bound the work.
    Statement computed(
        database,
        "SELECT 1 FROM pragma_table_xinfo(?) WHERE (hidden OR dflt_value NOT NULL) AND instr(?, lower(name))");
    require(!computed.query(std::string_view(table), columns), "a computed column");
  }

  // SQLite does not notice a page that stands in the place of another, and would give its rows twice.
  void require_order() {
    const auto rowid = static_cast<int64_t>(number(rowid_column_));
    require(rowid > std::exchange(rowid_, rowid), "rows out of order");
  }

  Database& database_;
  const char* table_;
  Statement statement_;
  int rowid_column_;
  int64_t rowid_ = -1;
};

}  // namespace unspool::store
