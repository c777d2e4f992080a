#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "agent/agent.h"
#include "store/agent_file/local_store.h"
#include "store/clickhouse/clickhouse.h"
#include "support/warning.h"

namespace unspool::agent {

// Sends a store's windows to ClickHouse in their order, on a thread of its own. A window is marked as shipped only
// after the server's reply, so some are sent twice, and none is skipped.
class Shipper {
 public:
  // Throws Failure for a bad URL or credentials, but does not wait for the server.
  Shipper(const AgentOptions& options, Warn warn);

  // Has one last, short try.
  ~Shipper();

  void notify_of_window();

 private:
  void run(const std::stop_token& stop);
  void ship_all();

  const uint64_t interval_ns_;
  const Warn warn_;
  std::atomic<uint64_t> give_up_at_ns_ = UINT64_MAX;
  std::unique_ptr<store::ClickHouse> server_;
  store::LocalStore store_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_new_window_ = true;  // under the mutex
  std::jthread thread_;         // the last, so that it ends before the rest goes
};

}  // namespace unspool::agent
