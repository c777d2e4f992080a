#pragma once

#include <atomic>
#include <cstdint>
#include <list>

#include "agent/agent.h"
#include "store/agent_file/local_store.h"
#include "support/warning.h"

namespace unspool::agent {

// Sends a store's windows to the destinations in the options, each on a thread of its own and at its own pace. A window
// is marked as shipped only after the server's reply, so some are sent twice, and none is skipped.
class Shipper {
 public:
  // `store` is the agent's own connection, which then counts what it drops before it was shipped. Throws Failure for a
  // bad URL or credentials, but does not wait for a server.
  Shipper(const AgentOptions& options, store::LocalStore& store, const Warn& warn);

  // Has one last, short try.
  ~Shipper();

  void notify_of_window();

  // Whether a destination needs the next window to start a chapter.
  bool take_wish_for_chapter();

 private:
  class Route;

  std::atomic<uint64_t> give_up_at_ns_ = UINT64_MAX;
  std::list<Route> routes_;
};

}  // namespace unspool::agent
