#include "store/clickhouse/schema.h"

#include <algorithm>
#include <array>

#include "store/fleet/row_binary.h"
#include "support/bytes.h"
#include "support/text.h"

namespace unspool::store {

// Copies of a row have one sorting key, partition and shard, so a merge or FINAL leaves just one of them.

const Table modules_table = {"modules",
                             "key UInt64, kind UInt8, path String, build_id String, segment_offsets Array(UInt64), "
                             "segment_sizes Array(UInt64), segment_addresses Array(UInt64)",
                             "ReplacingMergeTree ORDER BY key SETTINGS index_granularity = 256", "key"};

const Table frames_table = {
    "frames",
    "module UInt64, offset UInt64, level UInt8, functions Array(String), symbols Array(String), files Array(String), "
    "lines Array(UInt32), discriminators Array(UInt32), declaration_files Array(String), "
    "declaration_lines Array(UInt32)",
    "ReplacingMergeTree(level) ORDER BY (module, offset) SETTINGS index_granularity = 1024", "module"};

// Its rows are PackedStacks. Sorted by their frames, neighbours share most of them, and compress well.
const Table stacks_table = {"stacks", "time UInt32, executable String, key UInt64, ending UInt8, frames String",
                            "ReplacingMergeTree PARTITION BY toYYYYMMDD(toDateTime(time, 'UTC')) "
                            "ORDER BY (intDiv(time, 3600), executable, frames, key) SETTINGS index_granularity = 1024",
                            "key"};

// Sorted by their labels, the rows of a service lie together even if others have the same executable.
const Table samples_table = {
    "samples",
    "time UInt32, duration_ms UInt32, agent UInt64, window_number UInt32, host String, executable String, "
    "cgroup String, label_keys Array(String), label_values Array(String), frequency_hz UInt32, lost UInt64, "
    "stacks Array(UInt64), counts Array(UInt32)",
    "ReplacingMergeTree PARTITION BY toYYYYMMDD(toDateTime(time, 'UTC')) "
    "ORDER BY (intDiv(time, 3600), executable, label_values, agent, cgroup, window_number) "
    "SETTINGS index_granularity = 256",
    "agent"};

// Apart from the samples, so that an unspool which knows no waits never takes them for CPU time.
const Table waits_table = {"waits", samples_table.columns, samples_table.engine, samples_table.sharding_key};

namespace {

constexpr uint32_t schema_version = 1;
constexpr std::string_view mark_name = "schema_version";
constexpr std::array tables = {&modules_table, &frames_table, &stacks_table, &samples_table, &waits_table};

// A view of constants. It is made first and in one step, so whoever finishes the schema agrees with whoever began it.
struct Mark {
  uint32_t version = 0;
  std::string cluster;

  static void visit(auto& row, auto&& visit) { visit(row.version, row.cluster); }
};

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

Names existing_tables(Connection& connection) {
  return select_one<Names>(connection, "SELECT groupArray(name) FROM system.tables WHERE database = " +
                                           sql_string(connection.address().database));
}

// The cluster that the schema is for, or nothing for one server.
std::string check_mark(Connection& connection) {
  const Address& address = connection.address();
  const auto mark = select_one<Mark>(connection, "SELECT version, cluster FROM " + connection.table(mark_name));
  if (mark.version != schema_version) {
    throw Failure("{} has version {} of the schema, and this unspool knows version {}; use a newer unspool",
                  address.url(), mark.version, schema_version);
  }
  if (!address.cluster.empty() && address.cluster != mark.cluster) {
    throw Failure("{} was made for {}, not for the cluster {}; drop that database, or use another", address.url(),
                  mark.cluster.empty() ? "one server" : "the cluster " + printable(mark.cluster),
                  printable(address.cluster));
  }
  return mark.cluster;
}

void check_cluster(Connection& connection) {
  const Address& address = connection.address();
  const auto replicas =
      select_one<Count>(connection, "SELECT toUInt32(max(replica_num)) FROM system.clusters WHERE cluster = " +
                                        sql_string(address.cluster));
  if (replicas.value == 0) {
    throw Failure("{} knows no cluster {}; add it to the server's remote_servers", address.server,
                  printable(address.cluster));
  }
  // The tables are not replicated, so a query could ask a replica that has only some of the rows.
  if (replicas.value > 1) {
    throw Failure("the cluster {} has replicas, which unspool does not keep in step; define one with a server a shard",
                  printable(address.cluster));
  }
}

void create_mark(Connection& connection, const Names& existing) {
  const Address& address = connection.address();
  for (const Table* table : tables) {
    if (existing.has(table->name))
      throw Failure("{} has a table {} that unspool did not make; use another database", address.url(), table->name);
  }
  if (!address.cluster.empty()) check_cluster(connection);
  connection.execute("CREATE DATABASE IF NOT EXISTS " + sql_name(address.database));
  connection.execute(fmt::format("CREATE VIEW IF NOT EXISTS {} AS SELECT toUInt32({}) AS version, {} AS cluster",
                                 connection.table(mark_name), schema_version, sql_string(address.cluster)));
}

}  // namespace

std::string Table::column_names() const {
  std::string names;
  for (std::string_view rest = columns; !rest.empty();) {
    std::string_view column = take_until(rest, ',');
    if (column.starts_with(' ')) column.remove_prefix(1);
    names += fmt::format("{}{}", names.empty() ? "" : ",", take_until(column, ' '));
  }
  return names;
}

bool require_schema(Connection& connection) {
  const Names existing = existing_tables(connection);
  if (!existing.has(mark_name)) {
    throw Failure("{} holds no profiles: it has no schema; check the database's name, or ship to it from an agent",
                  connection.address().url());
  }
  check_mark(connection);
  return existing.has(waits_table.name);
}

void create_schema(Connection& connection, bool with_waits) {
  const Names existing = existing_tables(connection);
  if (!existing.has(mark_name)) create_mark(connection, existing);
  const std::string cluster = check_mark(connection);
  for (const Table* table : tables) {
    if (table == &waits_table && !with_waits) continue;
    const auto create = [&](std::string_view name, std::string_view engine) {
      if (existing.has(name)) return;
      connection.execute(fmt::format("CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = {}", connection.table(name),
                                     table->columns, engine));
    };
    if (cluster.empty()) {
      create(table->name, table->engine);
      continue;
    }
    const std::string local = fmt::format("{}_local", table->name);
    create(local, table->engine);
    create(table->name, fmt::format("Distributed({}, {}, {}, {})", sql_string(cluster),
                                    sql_string(connection.address().database), local, table->sharding_key));
  }
}

}  // namespace unspool::store
