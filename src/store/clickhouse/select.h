#pragma once

// Typed rows from a connection.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "store/clickhouse/connection.h"
#include "store/fleet/row_binary.h"

namespace unspool::store {

// A row of one column.
template <class Value>
struct Single {
  Value value = {};

  static void visit(auto& row, auto&& visit) { visit(row.value); }
};

struct Names {
  std::vector<std::string> names;

  bool has(std::string_view name) const { return std::ranges::find(names, name) != names.end(); }
  static void visit(auto& row, auto&& visit) { visit(row.names); }
};

SentTable sent_table(std::string name, const char* column, const auto& values) {
  SentTable table = {std::move(name), column};
  for (const auto& value : values) row_binary::write(table.rows, value);
  return table;
}

// Calls `take` with each row as it arrives.
template <class Row>
void for_each_row(Connection& connection, const std::string& sql, const std::vector<SentTable>& tables,
                  const auto& take) {
  std::string unread;
  connection.select(sql, tables, [&](std::string_view piece) {
    unread += piece;
    unread.erase(0, unread.size() - decode_whole_rows<Row>(unread, take).size());
  });
  decode<Row>(unread, take);
}

template <class Row>
std::vector<Row> select(Connection& connection, const std::string& sql, const std::vector<SentTable>& tables = {}) {
  std::vector<Row> rows;
  for_each_row<Row>(connection, sql, tables, [&](Row& row) { rows.push_back(std::move(row)); });
  return rows;
}

// For questions about the server itself.
template <class Row>
Row select_one(Connection& connection, const std::string& sql) {
  std::string bytes;
  connection.select(sql, {}, [&](std::string_view piece) { bytes += piece; });
  Cursor in(region_of(bytes));
  Row row;
  Row::visit(row, [&](auto&... columns) { (row_binary::read(in, columns), ...); });
  if (!in.ok() || !in.at_end())
    throw Failure("{} does not answer as ClickHouse does; check the host and port", connection.address().url());
  return row;
}

inline Names tables_in(Connection& connection, std::string_view database) {
  return select_one<Names>(connection,
                           "SELECT groupArray(name) FROM system.tables WHERE database = " + sql_string(database));
}

}  // namespace unspool::store
