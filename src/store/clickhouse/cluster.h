#pragma once

// A cluster as one server's remote_servers has it, and its replicas as ZooKeeper has them.

#include <string>
#include <vector>

#include "store/clickhouse/connection.h"

namespace unspool::store {

// Replicas that share a path hold the same rows. If two shards did, each row would count twice, and if a shard's
// replicas did not, a report would have a part. So paths come from the cluster's definition, and not from macros, which
// could disagree with it.
struct Replica {
  uint32_t shard = 0;
  std::string name;  // HOST:PORT

  bool operator==(const Replica&) const = default;
};

std::string zookeeper_path(std::string_view cluster, std::string_view database, std::string_view table, uint32_t shard);

// Everything throws Failure.
class Cluster {
 public:
  Cluster(Connection& connection, std::string name);

  bool has_replicas() const;
  Replica own_replica() const;

  // The server must have a ZooKeeper, in which no shard of the table has a replica that the cluster puts elsewhere.
  // Gives the number of replicas that it has.
  size_t check_zookeeper(std::string_view table) const;

  // On any server that answers.
  bool has_rows_in(std::string_view local_table) const;

  // All the replicas of the server's shard must share this table of the server's.
  void require_whole_shard(std::string_view local_table) const;

 private:
  uint32_t own_shard() const;

  Connection& connection_;
  std::string name_;
  std::vector<Replica> replicas_;
  std::vector<Replica> own_;  // those that the server takes for itself
};

}  // namespace unspool::store
