#pragma once

// Typed rows from a connection.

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

}  // namespace unspool::store
