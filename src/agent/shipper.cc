#include "agent/shipper.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <utility>

#include "support/clock.h"
#include "support/failure.h"

namespace unspool::agent {
namespace {

constexpr const char* protocol = "clickhouse";
constexpr uint64_t shortest_back_off = second;
constexpr uint64_t longest_back_off = 300 * second;
constexpr uint64_t last_try = 5 * second;

}  // namespace

Shipper::Shipper(const AgentOptions& options, Warn warn)
    : interval_ns_(options.ship_interval_ns),
      warn_(std::move(warn)),
      server_(store::ClickHouse::open(options.url, [this] { return now_ns() >= give_up_at_ns_; })),
      store_(options.store, store::Database::Access::write, warn_) {
  store_.set_destination(protocol, server_->name());
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Shipper::~Shipper() { give_up_at_ns_ = now_ns() + last_try; }

void Shipper::notify_of_window() {
  const std::lock_guard lock(mutex_);
  has_new_window_ = true;
  changed_.notify_one();
}

void Shipper::run(const std::stop_token& stop) {
  std::random_device random;
  uint64_t back_off_ns = 0;
  uint64_t pause_ns = 0;
  for (bool is_last = false; !is_last;) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, std::chrono::nanoseconds(pause_ns), [] { return false; });
      changed_.wait(lock, stop, [&] { return has_new_window_ || back_off_ns > 0; });
      has_new_window_ = false;
      is_last = stop.stop_requested();
    }
    try {
      ship_all();
      if (std::exchange(back_off_ns, 0) > 0)
        warn_(fmt::format("{} takes windows again, and has caught up.", server_->name()));
      pause_ns = interval_ns_;
    } catch (const std::exception& failure) {
      back_off_ns = std::clamp(2 * back_off_ns, shortest_back_off, longest_back_off);
      // So that a whole fleet does not come back at once.
      pause_ns = std::uniform_int_distribution(back_off_ns / 2, back_off_ns)(random);
      const std::string next =
          is_last ? "until the agent next runs" : fmt::format("for {} s", (pause_ns + second - 1) / second);
      warn_(fmt::format("Windows wait in the store {}: {}.", next, failure.what()));
    }
  }
}

void Shipper::ship_all() {
  while (now_ns() < give_up_at_ns_) {
    store::Rows rows;
    const std::optional<uint64_t> last_window = store_.take_unshipped(protocol, rows);
    if (!last_window) return;
    server_->add(rows);
    store_.mark_shipped(protocol, *last_window);
  }
  throw Failure("the server had not taken them all in time");
}

}  // namespace unspool::agent
