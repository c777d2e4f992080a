#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/clickhouse/cluster.h"
#include "store/clickhouse/connection.h"

namespace unspool::store {

// On one server a table holds its rows. On a cluster it is a Distributed table over each shard's NAME_local.
struct Table {
  std::string_view name;
  std::string_view columns;  // "NAME TYPE, …", in the order of the row's visit()
  std::string_view version;  // the column that says which copy of a row counts, if they can differ
  std::string_view clauses;  // those after the engine, ending in SETTINGS
  std::string_view sharding_key;

  std::string column_names() const;
};

extern const Table modules_table;
extern const Table frames_table;
extern const Table stacks_table;
extern const Table samples_table;
extern const Table waits_table;  // may be missing, if no agent has shipped waits

// What one server's tables depend on.
struct Layout {
  std::string database;
  std::string cluster;             // empty for one server
  std::optional<Replica> replica;  // if the tables are replicated
};

struct Definition {
  std::string name;
  std::string sql;
};

// In the order in which they are made.
std::vector<Definition> define_schema(const Layout& layout, bool with_waits);

// Throws MissingTable unless every shard has the table of waits. Until then a report could not read them.
void require_waits_everywhere(Connection& connection);

// Both throw Failure for a schema of another version, or for another cluster than the address names.
bool require_schema(Connection& connection);                  // true if every shard has the table of waits
void create_schema(Connection& connection, bool with_waits);  // whatever part of it this server lacks

}  // namespace unspool::store
