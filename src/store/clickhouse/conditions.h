#pragma once

#include <string>
#include <vector>

#include "store/clickhouse/connection.h"
#include "store/fleet/query.h"

namespace unspool::store {

// A query as SQL on the samples or the waits. Copies of a row are alike, so each part may go in PREWHERE, which comes
// before FINAL and spares the large columns.
struct Conditions {
  // Asks the server which cgroups there are, if the query chooses among them.
  Conditions(Connection& connection, const Query& query, bool has_waits);

  std::string all() const { return agents + processes; }

  std::string hours;      // also fits the stacks
  std::string agents;     // the hours, the time and the agent's own labels
  std::string processes;  // empty, or starts with AND
  std::vector<SentTable> tables;
};

}  // namespace unspool::store
