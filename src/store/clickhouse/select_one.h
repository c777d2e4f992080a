#pragma once

// Questions about the server itself, whose answer is one row.

#include <algorithm>
#include <string>
#include <vector>

#include "store/clickhouse/connection.h"
#include "store/fleet/row_binary.h"

namespace unspool::store {

struct Names {
  std::vector<std::string> names;

  bool has(std::string_view name) const { return std::ranges::find(names, name) != names.end(); }
  static void visit(auto& row, auto&& visit) { visit(row.names); }
};

struct Count {
  uint32_t value = 0;

  static void visit(auto& row, auto&& visit) { visit(row.value); }
};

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
