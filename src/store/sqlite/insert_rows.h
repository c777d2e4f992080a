#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "store/sqlite/database.h"

namespace unspool::store {

// With a parameter for each cell.
std::string insert_statement(std::string_view table, size_t rows, size_t columns);

// Inserts the tuple `row(i)` for each i from `first` up to `end`. Call it within a transaction.
// Most of SQLite's time for a single row goes on starting and ending the statement, so one statement takes many.
void insert_rows(Database& database, std::string_view table, size_t first, size_t end, const auto& row) {
  using Row = decltype(row(first));
  std::vector<Row> rows;  // their text must last until the statement has run
  for (const size_t count : {64, 8, 1}) {
    if (first + count > end) continue;
    Statement& insert = database.prepared(insert_statement(table, count, std::tuple_size_v<Row>));
    while (first + count <= end) {
      for (rows.clear(); rows.size() < count;) rows.push_back(row(first++));
      insert.run_on_rows(rows);
    }
  }
}

void insert_row(Database& database, std::string_view table, const auto&... values) {
  database.prepared(insert_statement(table, 1, sizeof...(values))).run(values...);
}

}  // namespace unspool::store
