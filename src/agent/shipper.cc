#include "agent/shipper.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "agent/otlp_destination.h"
#include "store/clickhouse/address.h"
#include "store/clickhouse/clickhouse.h"
#include "support/clock.h"
#include "support/failure.h"

namespace unspool::agent {
namespace {

constexpr uint64_t shortest_back_off = second;
constexpr uint64_t longest_back_off = 300 * second;
constexpr uint64_t last_try = 5 * second;

class ClickHouseDestination final : public Destination {
 public:
  ClickHouseDestination(const std::string& url, ShouldStop should_stop)
      : server_(store::ClickHouse::open(url, std::move(should_stop))) {}

  std::string protocol() const override { return "clickhouse"; }
  std::string name() const override { return server_->name(); }

  bool ship_some(store::LocalStore& store) override {
    store::Rows rows;
    const std::optional<uint64_t> last_window = store.take_unshipped(protocol(), rows);
    if (!last_window) return false;
    server_->add(rows);
    store.mark_shipped(protocol(), *last_window);
    return true;
  }

 private:
  std::unique_ptr<store::ClickHouse> server_;
};

}  // namespace

// One destination, and the thread that serves it.
class Shipper::Route {
 public:
  Route(std::unique_ptr<Destination> destination, Destination::ShouldStop should_stop, const AgentOptions& options,
        Warn warn)
      : interval_ns_(options.ship_interval_ns),
        warn_(std::move(warn)),
        should_stop_(std::move(should_stop)),
        destination_(std::move(destination)),
        store_(options.store, store::Database::Access::write, warn_) {}

  Destination& destination() { return *destination_; }
  void stop() { thread_.request_stop(); }

  void notify_of_window() {
    const std::lock_guard lock(mutex_);
    has_new_window_ = true;
    changed_.notify_one();
  }

 private:
  void run(const std::stop_token& stop) {
    std::random_device random;
    uint64_t pause_ns = 0;
    bool has_failed = false;  // since a window was last shipped
    for (bool is_last = false, must_retry = false; !is_last;) {
      {
        std::unique_lock lock(mutex_);
        changed_.wait_for(lock, stop, std::chrono::nanoseconds(pause_ns), [] { return false; });
        changed_.wait(lock, stop, [&] { return has_new_window_ || must_retry; });
        has_new_window_ = false;
        is_last = stop.stop_requested();
      }
      try {
        must_retry = false;
        if (ship_all() && std::exchange(has_failed, false))
          warn_(fmt::format("{} takes windows again, and has caught up.", destination_->name()));
        pause_ns = interval_ns_;
      } catch (const std::exception& failure) {
        has_failed = must_retry = true;
        const auto* asked = dynamic_cast<const RetryLater*>(&failure);
        const uint64_t asked_ns = asked != nullptr ? asked->pause_ns : 0;
        not_before_ns_ = now_ns() + asked_ns;
        back_off_ns_ = std::clamp(2 * back_off_ns_, shortest_back_off, longest_back_off);
        // So that a whole fleet does not come back at once.
        pause_ns =
            std::max(asked_ns, back_off_ns_ / 2) + std::uniform_int_distribution<uint64_t>(0, back_off_ns_ / 2)(random);
        const std::string next =
            is_last ? "until the agent next runs" : fmt::format("for {} s", (pause_ns + second - 1) / second);
        warn_(fmt::format("Windows wait in the store {}: {}.", next, failure.what()));
      }
    }
  }

  // False if no window was waiting.
  bool ship_all() {
    if (now_ns() < not_before_ns_) throw Failure("{} has asked for a pause", destination_->name());
    for (bool has_shipped = false; !should_stop_(); has_shipped = true) {
      if (!destination_->ship_some(store_)) return has_shipped;
      back_off_ns_ = 0;
    }
    throw Failure("{} had not taken them all in time", destination_->name());
  }

  const uint64_t interval_ns_;
  const Warn warn_;
  const Destination::ShouldStop should_stop_;
  const std::unique_ptr<Destination> destination_;
  store::LocalStore store_;
  uint64_t back_off_ns_ = 0;
  uint64_t not_before_ns_ = 0;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_new_window_ = true;                                               // under the mutex
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};  // the last, so that it ends first
};

Shipper::Shipper(const AgentOptions& options, store::LocalStore& store, const Warn& warn) {
  const Destination::ShouldStop should_stop = [this] { return now_ns() >= give_up_at_ns_; };
  std::vector<std::unique_ptr<Destination>> destinations;
  if (!options.url.empty()) {
    store::check_password_route(options.url, warn);
    destinations.push_back(std::make_unique<ClickHouseDestination>(options.url, should_stop));
  }
  if (options.otlp_url) destinations.push_back(std::make_unique<OtlpDestination>(*options.otlp_url, should_stop, warn));
  for (const auto& destination : destinations) store.set_destination(destination->protocol(), destination->identity());
  for (auto& destination : destinations) routes_.emplace_back(std::move(destination), should_stop, options, warn);
}

Shipper::~Shipper() {
  give_up_at_ns_ = now_ns() + last_try;
  for (Route& route : routes_) route.stop();
}

void Shipper::notify_of_window() {
  for (Route& route : routes_) route.notify_of_window();
}

bool Shipper::take_wish_for_chapter() {
  return std::ranges::any_of(routes_, [](Route& route) { return route.destination().take_wish_for_chapter(); });
}

}  // namespace unspool::agent
