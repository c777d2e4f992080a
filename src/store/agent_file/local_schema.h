#pragma once

// The layout of an agent's store. docs/fleet.md explains each column.

#include <cstdint>

#include "store/agent_file/local_store.h"
#include "store/fleet/row_binary.h"

namespace unspool::store {
namespace local_schema {

constexpr uint32_t application_id = 0x556e7346;  // "UnsF"
constexpr uint32_t version = 2;

constexpr const char* tables = R"(
CREATE TABLE shipping (destination TEXT, last_window INTEGER, protocol TEXT);
CREATE TABLE windows (id INTEGER PRIMARY KEY AUTOINCREMENT, chapter INTEGER, time INTEGER, count INTEGER,
                      samples BLOB, modules BLOB, frames BLOB, stacks BLOB, waits BLOB);
CREATE INDEX windows_by_chapter ON windows (chapter, time);
CREATE TABLE names (module INTEGER, offset INTEGER, level INTEGER, frame BLOB,
                    PRIMARY KEY (module, offset)) WITHOUT ROWID;
)";

constexpr const char* upgrade_from_1 = R"(
ALTER TABLE windows ADD COLUMN waits BLOB;
ALTER TABLE shipping ADD COLUMN protocol TEXT;
DELETE FROM shipping WHERE destination = '';
UPDATE shipping SET protocol = 'clickhouse';
PRAGMA user_version = 2;
)";

}  // namespace local_schema

// Calls `take` with the rows in one column of some windows.
template <class Row>
void LocalStore::for_each(const char* column, uint64_t first_window, uint64_t last_window, const auto& take) {
  Statement windows(database_, fmt::format("SELECT id, {} FROM windows WHERE id BETWEEN ? AND ?", column).c_str());
  for (bool has_row = windows.query(first_window, last_window); has_row; has_row = windows.next_row()) {
    decode<Row>(unpack(windows, 1), take);
  }
}

std::optional<uint64_t> LocalStore::number(const char* sql, const auto&... values) {
  Statement statement(database_, sql);
  return statement.query(values...) ? statement.integer(0) : std::nullopt;
}

}  // namespace unspool::store
