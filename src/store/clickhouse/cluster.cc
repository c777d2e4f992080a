#include "store/clickhouse/cluster.h"

#include <algorithm>

#include "store/clickhouse/select.h"
#include "support/percent_encoding.h"
#include "support/text.h"

namespace unspool::store {
namespace {

struct Servers {
  std::vector<uint32_t> shards;
  std::vector<std::string> hosts;
  std::vector<uint16_t> ports;
  std::vector<uint8_t> are_local;

  static void visit(auto& row, auto&& visit) { visit(row.shards, row.hosts, row.ports, row.are_local); }
};

std::string path_of_shards(std::string_view cluster, std::string_view database, std::string_view table) {
  return fmt::format("/unspool/{}/{}/{}", percent_encoded(cluster), percent_encoded(database), table);
}

Names children(Connection& connection, const std::string& path) {
  return select_one<Names>(connection,
                           "SELECT groupArray(name) FROM system.zookeeper WHERE path = " + sql_string(path));
}

// Asking for the children of a missing node is an error.
bool node_exists(Connection& connection, const std::string& path) {
  const std::string parent = path.substr(0, path.rfind('/'));
  if (parent.empty()) return children(connection, "/").has(base_name(path));
  return node_exists(connection, parent) && children(connection, parent).has(base_name(path));
}

}  // namespace

std::string zookeeper_path(std::string_view cluster, std::string_view database, std::string_view table,
                           uint32_t shard) {
  return fmt::format("{}/{}", path_of_shards(cluster, database, table), shard);
}

Cluster::Cluster(Connection& connection, std::string name) : connection_(connection), name_(std::move(name)) {
  const auto servers =
      select_one<Servers>(connection,
                          "SELECT groupArray(toUInt32(shard_num)), groupArray(host_name), groupArray(toUInt16(port)), "
                          "groupArray(toUInt8(is_local)) FROM system.clusters WHERE cluster = " +
                              sql_string(name_));
  require_well_formed(have_size(servers.shards.size(), servers.hosts, servers.ports, servers.are_local), "cluster");
  for (size_t i = 0; i < servers.shards.size(); ++i) {
    replicas_.push_back({servers.shards[i], fmt::format("{}:{}", servers.hosts[i], servers.ports[i])});
    if (servers.are_local[i] != 0) own_.push_back(replicas_.back());
  }
  if (replicas_.empty()) {
    throw Failure("{} knows no cluster {}; add it to the server's remote_servers", connection.address().server,
                  printable(name_));
  }
}

bool Cluster::has_replicas() const {
  return std::ranges::any_of(replicas_, [&](const Replica& replica) {
    return std::ranges::count(replicas_, replica.shard, &Replica::shard) > 1;
  });
}

uint32_t Cluster::own_shard() const {
  if (own_.empty() ||
      !std::ranges::all_of(own_, [&](const Replica& replica) { return replica.shard == own_[0].shard; })) {
    throw Failure(
        "{} does not find itself in exactly one shard of the cluster {}, which has replicas; use a server that "
        "remote_servers lists once, by an address of its own and with no default_database",
        connection_.address().server, printable(name_));
  }
  return own_[0].shard;
}

// ClickHouse 18.16 takes every replica of its shard for itself. A mistake in the macro does no harm: ClickHouse refuses
// a second replica of one name.
Replica Cluster::own_replica() const {
  const uint32_t shard = own_shard();
  if (own_.size() == 1) return own_[0];
  const auto macro =
      select_one<Names>(connection_, "SELECT groupArray(substitution) FROM system.macros WHERE macro = 'replica'");
  const auto is_named = [&](const Replica& replica) {
    return macro.has(replica.name) || macro.has(replica.name.substr(0, replica.name.rfind(':')));
  };
  if (std::ranges::count_if(own_, is_named) != 1) {
    throw Failure(
        "{} cannot tell which replica of shard {} it is; set its macro `replica` to its HOST:PORT in "
        "remote_servers, such as {}",
        connection_.address().server, shard, printable(own_[0].name));
  }
  return *std::ranges::find_if(own_, is_named);
}

size_t Cluster::check_zookeeper(std::string_view table) const {
  const Address& address = connection_.address();
  if (!tables_in(connection_, "system").has("zookeeper")) {
    throw Failure(
        "the cluster {} has replicas, and {} has no ZooKeeper to keep them in step; add <zookeeper> to its "
        "configuration",
        printable(name_), address.server);
  }
  const std::string top = path_of_shards(name_, address.database, table);
  if (!node_exists(connection_, top)) return 0;
  size_t count = 0;
  for (const std::string& node : children(connection_, top).names) {
    std::string_view digits = node;
    const auto shard = static_cast<uint32_t>(take_number(digits));
    const std::string path = fmt::format("{}/{}/replicas", top, node);
    for (const std::string& name : children(connection_, path).names) {
      ++count;
      if (std::ranges::count(replicas_, Replica{shard, name}) > 0) continue;
      throw Failure(
          "ZooKeeper has {} in {}, but that is not in shard {} of the cluster {} on {}; list the shards in "
          "their first order on every server, and drop a replica that is gone from ZooKeeper",
          printable(name), printable(path), shard, printable(name_), address.server);
    }
  }
  return count;
}

// Only a Distributed table both has the credentials for the other servers and passes over those that lack the table.
bool Cluster::has_rows_in(std::string_view local_table) const {
  const std::string& database = connection_.address().database;
  const std::string probe = connection_.table("unspool_probe");
  connection_.execute("CREATE DATABASE IF NOT EXISTS " + sql_name(database));
  connection_.execute(fmt::format("CREATE TABLE IF NOT EXISTS {} (key UInt64) ENGINE = Distributed({}, {}, {})", probe,
                                  sql_string(name_), sql_string(database), local_table));
  bool has_rows = false;
  try {
    connection_.select("SELECT key FROM " + probe + " LIMIT 1 SETTINGS skip_unavailable_shards = 1", {},
                       [&](std::string_view rows) { has_rows = has_rows || !rows.empty(); });
  } catch (const MissingTable&) {
    has_rows = false;
  }
  connection_.execute("DROP TABLE " + probe);
  return has_rows;
}

void Cluster::require_whole_shard(std::string_view local_table) const {
  const Address& address = connection_.address();
  const auto wanted = std::ranges::count(replicas_, own_shard(), &Replica::shard);
  const auto known = select_one<Single<uint32_t>>(
      connection_,
      fmt::format("SELECT toUInt32(sum(total_replicas)) FROM system.replicas WHERE database = {} AND table = {}",
                  sql_string(address.database), sql_string(local_table)));
  if (known.value == 0) {
    throw Failure("{} cannot tell whether it has all its rows, as it has lost ZooKeeper; bring that back",
                  address.url());
  }
  if (known.value < wanted) {
    throw Failure(
        "{} shares its rows with only {} of its shard's {} replicas; run `unspool store URL?cluster=NAME "
        "--create` against each",
        address.url(), known.value, wanted);
  }
}

}  // namespace unspool::store
