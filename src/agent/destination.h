#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "store/agent_file/local_store.h"
#include "support/failure.h"

namespace unspool::agent {

// The server has asked for a pause.
struct RetryLater : Failure {
  RetryLater(const std::string& cause, uint64_t pause) : Failure("{}", cause), pause_ns(pause) {}

  uint64_t pause_ns;
};

// A server that takes a store's windows in their order.
class Destination {
 public:
  // A request ends early, with a Failure, once this is true.
  using ShouldStop = std::function<bool()>;

  virtual ~Destination() = default;

  // These hold no secret. The store keeps its place by the first two.
  virtual std::string protocol() const = 0;
  virtual std::string identity() const { return name(); }
  virtual std::string name() const = 0;

  // Sends some of the oldest windows that wait, and marks them as shipped. False if none waits. After a Failure it is
  // called again, but not at once.
  virtual bool ship_some(store::LocalStore& store) = 0;

  // Whether the agent should start a new chapter. Any thread may ask, and the wish is then forgotten.
  virtual bool take_wish_for_chapter() { return false; }
};

}  // namespace unspool::agent
