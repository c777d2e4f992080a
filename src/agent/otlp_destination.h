#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <string>

#include "agent/destination.h"
#include "agent/otlp_requests.h"
#include "store/otlp/response.h"
#include "store/otlp/settings.h"
#include "support/warning.h"

namespace unspool::agent {

// A receiver of OpenTelemetry's profiles, over HTTP. Each request that it does not take whole is sent again if the
// protocol allows that, and otherwise is counted in a warning.
class OtlpDestination final : public Destination {
 public:
  // Throws Failure for a bad URL or variable, but does not ask the server.
  OtlpDestination(const std::string& url, ShouldStop should_stop, Warn warn);

  std::string protocol() const override { return "otlp"; }
  // Another URL may lead to the same receiver, which would count again all that it has.
  std::string identity() const override { return "an OTLP receiver"; }
  std::string name() const override { return settings_.name; }
  bool ship_some(store::LocalStore& store) override;
  bool take_wish_for_chapter() override { return wants_chapter_.exchange(false); }

 private:
  using Response = store::otlp::Response;

  // Requests in a row with one kind of response, which share a warning.
  struct Losses {
    Response response;  // the first
    uint64_t windows = 0;
    uint64_t last_window = 0;
    uint64_t samples = 0;
    bool has_waits = false;
    uint64_t rejected_profiles = 0;
  };

  bool ship_window(store::LocalStore& store);
  void ship_request(store::LocalStore& store);
  Response post(const std::string& message);
  void count_loss(const Response& response, const OtlpRequest& request);
  void report_losses();
  std::string describe(const Response& response) const;

  const store::otlp::Settings settings_;
  const Warn warn_;
  store::HttpClient client_;
  OtlpRequestMaker maker_;
  size_t most_bytes_ = 900'000;  // within nginx's 1 MiB, the least of the usual limits
  uint64_t window_ = 0;
  std::deque<OtlpRequest> requests_;  // of that window, which are still to be sent
  bool is_misdirected_ = false;
  Losses losses_;
  std::string last_server_warning_;
  std::atomic<bool> wants_chapter_ = false;
};

}  // namespace unspool::agent
