#include "store/clickhouse/schema.h"

#include <algorithm>
#include <array>

#include "store/clickhouse/select.h"
#include "support/text.h"

namespace unspool::store {

// Copies of a row have one sorting key, partition and shard, so a merge or FINAL leaves just one of them.

const Table modules_table = {"modules",
                             "key UInt64, kind UInt8, path String, build_id String, segment_offsets Array(UInt64), "
                             "segment_sizes Array(UInt64), segment_addresses Array(UInt64)",
                             "", "ORDER BY key SETTINGS index_granularity = 256", "key"};

const Table frames_table = {
    "frames",
    "module UInt64, offset UInt64, level UInt8, functions Array(String), symbols Array(String), files Array(String), "
    "lines Array(UInt32), discriminators Array(UInt32), declaration_files Array(String), "
    "declaration_lines Array(UInt32)",
    "level", "ORDER BY (module, offset) SETTINGS index_granularity = 1024", "module"};

// Its rows are PackedStacks. Sorted by their frames, neighbours share most of them, and compress well.
const Table stacks_table = {"stacks", "time UInt32, executable String, key UInt64, ending UInt8, frames String", "",
                            "PARTITION BY toYYYYMMDD(toDateTime(time, 'UTC')) "
                            "ORDER BY (intDiv(time, 3600), executable, frames, key) SETTINGS index_granularity = 1024",
                            "key"};

// Sorted by their labels, the rows of a service lie together even if others have the same executable.
const Table samples_table = {
    "samples",
    "time UInt32, duration_ms UInt32, agent UInt64, window_number UInt32, host String, executable String, "
    "cgroup String, label_keys Array(String), label_values Array(String), frequency_hz UInt32, lost UInt64, "
    "stacks Array(UInt64), counts Array(UInt32)",
    "",
    "PARTITION BY toYYYYMMDD(toDateTime(time, 'UTC')) "
    "ORDER BY (intDiv(time, 3600), executable, label_values, agent, cgroup, window_number) "
    "SETTINGS index_granularity = 256",
    "agent"};

// Apart from the samples, so that an unspool which knows no waits never takes them for CPU time.
const Table waits_table = {"waits", samples_table.columns, samples_table.version, samples_table.clauses,
                           samples_table.sharding_key};

namespace {

constexpr uint32_t schema_version = 1;
constexpr std::string_view mark_name = "schema_version";
constexpr std::array all_tables = {&modules_table, &frames_table, &stacks_table, &samples_table, &waits_table};

// A view of constants. It is made first and in one step, so whoever finishes the schema agrees with whoever began it.
struct Mark {
  uint32_t version = 0;
  std::string cluster;

  static void visit(auto& row, auto&& visit) { visit(row.version, row.cluster); }
};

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

std::string local_name(const Table& table) { return fmt::format("{}_local", table.name); }

bool is_replicated(Connection& connection) {
  return select_one<Single<uint32_t>>(connection,
                                      fmt::format("SELECT toUInt32(count()) FROM system.tables WHERE database = {} "
                                                  "AND name = '{}' AND engine LIKE 'Replicated%'",
                                                  sql_string(connection.address().database), local_name(modules_table)))
             .value > 0;
}

Layout find_layout(Connection& connection, const std::string& cluster_name, const Names& existing) {
  Layout layout = {connection.address().database, cluster_name};
  if (cluster_name.empty()) return layout;
  const Cluster cluster(connection, cluster_name);
  const bool was_replicated = is_replicated(connection);
  if (!cluster.has_replicas() && !was_replicated) return layout;

  // An empty replica beside a server with plain tables would answer for rows that it never gets.
  const std::string local = local_name(modules_table);
  const bool has_plain_tables = existing.has(local) && !was_replicated;
  if (has_plain_tables || (cluster.check_zookeeper(modules_table.name) == 0 && cluster.has_rows_in(local))) {
    throw Failure(
        "{} was made before the cluster {} had replicas, and its tables are not replicated; use another "
        "database",
        connection.address().url(), printable(cluster_name));
  }
  layout.replica = cluster.own_replica();
  return layout;
}

Definition define_mark(const Layout& layout) {
  return {std::string(mark_name),
          fmt::format("CREATE VIEW IF NOT EXISTS {}.{} AS SELECT toUInt32({}) AS version, {} AS cluster",
                      sql_name(layout.database), mark_name, schema_version, sql_string(layout.cluster))};
}

// ClickHouse would confirm and drop an insert that repeats a recent one, even if the only replica that has the first is
// gone for good. Copies do no harm here, so that is turned off.
std::string replicated_engine(const Table& table, const Layout& layout, const Replica& replica) {
  return fmt::format("ReplicatedReplacingMergeTree({}, {}{}{}) {}, replicated_deduplication_window = 0",
                     sql_string(zookeeper_path(layout.cluster, layout.database, table.name, replica.shard)),
                     sql_string(replica.name), table.version.empty() ? "" : ", ", table.version, table.clauses);
}

void create_mark(Connection& connection, const Names& existing) {
  const Address& address = connection.address();
  for (const Table* table : all_tables) {
    if (existing.has(table->name))
      throw Failure("{} has a table {} that unspool did not make; use another database", address.url(), table->name);
  }
  const Layout layout = find_layout(connection, address.cluster, existing);
  connection.execute("CREATE DATABASE IF NOT EXISTS " + sql_name(address.database));
  connection.execute(define_mark(layout).sql);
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

std::vector<Definition> define_schema(const Layout& layout, bool with_waits) {
  std::vector<Definition> definitions = {define_mark(layout)};
  const std::string database = sql_name(layout.database);
  const auto define = [&](std::string_view name, const std::string& columns, const std::string& engine) {
    definitions.push_back({std::string(name), fmt::format("CREATE TABLE IF NOT EXISTS {}.{} {} ENGINE = {}", database,
                                                          name, columns, engine)});
  };
  for (const Table* table : all_tables) {
    if (table == &waits_table && !with_waits) continue;
    const std::string local = layout.cluster.empty() ? std::string(table->name) : local_name(*table);
    define(local, fmt::format("({})", table->columns),
           layout.replica ? replicated_engine(*table, layout, *layout.replica)
                          : fmt::format("ReplacingMergeTree({}) {}", table->version, table->clauses));
    if (layout.cluster.empty()) continue;
    define(table->name, fmt::format("AS {}.{}", database, local),
           fmt::format("Distributed({}, {}, {}, {})", sql_string(layout.cluster), sql_string(layout.database), local,
                       table->sharding_key));
  }
  return definitions;
}

void require_waits_everywhere(Connection& connection) {
  select_one<Single<uint32_t>>(
      connection, "SELECT toUInt32(count()) FROM " + connection.table(waits_table.name) + " WHERE time = 0");
}

bool require_schema(Connection& connection) {
  const Names existing = tables_in(connection, connection.address().database);
  if (!existing.has(mark_name)) {
    throw Failure("{} holds no profiles: it has no schema; check the database's name, or ship to it from an agent",
                  connection.address().url());
  }
  const std::string cluster = check_mark(connection);
  if (!cluster.empty() && is_replicated(connection)) {
    connection.avoid_stale_replicas();
    Cluster(connection, cluster).require_whole_shard(local_name(samples_table));
  }
  if (!existing.has(waits_table.name)) return false;
  try {
    if (!cluster.empty()) require_waits_everywhere(connection);
    return true;
  } catch (const MissingTable&) {
    return false;  // and it is empty, since agents ship no waits until then
  }
}

void create_schema(Connection& connection, bool with_waits) {
  const Names existing = tables_in(connection, connection.address().database);
  if (!existing.has(mark_name)) create_mark(connection, existing);
  const std::string cluster = check_mark(connection);
  const bool is_whole = std::ranges::all_of(all_tables, [&](const Table* table) {
    return existing.has(table->name) || (table == &waits_table && !with_waits);
  });
  if (is_whole && connection.address().cluster.empty()) return;
  for (const auto& [name, sql] : define_schema(find_layout(connection, cluster, existing), with_waits)) {
    if (name != mark_name && !existing.has(name)) connection.execute(sql);
  }
}

}  // namespace unspool::store
