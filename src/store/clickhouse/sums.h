#pragma once

#include "store/clickhouse/connection.h"
#include "store/fleet/store.h"

namespace unspool::store {

// The counts, watches and stacks of a query. It opens a second connection meanwhile.
Totals fetch_sums(Connection& connection, const Query& query, bool has_waits);

}  // namespace unspool::store
