#pragma once

#include <string>
#include <string_view>

#include "store/clickhouse/connection.h"

namespace unspool::store {

// On one server a table holds its rows. On a cluster it is a Distributed table over each shard's NAME_local.
struct Table {
  std::string_view name;
  std::string_view columns;  // "NAME TYPE, …", in the order of the row's visit()
  std::string_view engine;
  std::string_view sharding_key;

  std::string column_names() const;
};

extern const Table modules_table;
extern const Table frames_table;
extern const Table stacks_table;
extern const Table samples_table;
extern const Table waits_table;  // may be missing, if no agent has shipped waits

// Both throw Failure for a schema of another version, or for another cluster than the address names.
bool require_schema(Connection& connection);                  // true if it has the table of waits
void create_schema(Connection& connection, bool with_waits);  // whatever part of it this server lacks

}  // namespace unspool::store
