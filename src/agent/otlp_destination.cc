#include "agent/otlp_destination.h"

#include <algorithm>
#include <utility>

#include "profile/otlp/message.h"
#include "support/clock.h"
#include "support/gzip.h"

namespace unspool::agent {
namespace {

using Kind = store::otlp::Response::Kind;

constexpr size_t smallest_request_bound = 16'000;
constexpr uint64_t most_windows_in_a_warning = 360;
// By default, Pyroscope refuses what is an hour old. The margin is for its clock.
constexpr int64_t doubtful_age_seconds = 55 * int64_t{60};

int64_t unix_time() { return static_cast<int64_t>(now_ns(CLOCK_REALTIME) / second); }

std::string counted(uint64_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

const char* cure_for(const store::otlp::Response& response) {
  if (response.status == 401 || response.status == 403) return "; check OTEL_EXPORTER_OTLP_HEADERS";
  if (response.status == 404)
    return "; check the URL, and that a Collector has a pipeline for profiles and "
           "--feature-gates=service.profilesSupport";
  return response.kind == Kind::misdirected ? "; check that the URL is that of a receiver of OTLP over HTTP" : "";
}

}  // namespace

OtlpDestination::OtlpDestination(const std::string& url, ShouldStop should_stop, Warn warn)
    : settings_(store::otlp::Settings::read(url)),
      warn_(std::move(warn)),
      client_({"4318, and 4040 for Pyroscope", "OTEL_EXPORTER_OTLP_CERTIFICATE"}, std::move(should_stop)) {}

// It goes on only while losses add up, so that none is left unsaid when it returns.
bool OtlpDestination::ship_some(store::LocalStore& store) {
  bool has_shipped = false;
  try {
    has_shipped = ship_window(store);
    while (losses_.windows > 0 && losses_.windows < most_windows_in_a_warning && ship_window(store)) {
    }
  } catch (...) {
    report_losses();
    throw;
  }
  report_losses();
  return has_shipped;
}

bool OtlpDestination::ship_window(store::LocalStore& store) {
  // An empty request finds out whether the address or the credentials have been mended.
  if (is_misdirected_) {
    const Response response = post(profile::otlp::Message().bytes());
    if (response.kind == Kind::misdirected) throw Failure("{}", describe(response));
  }
  while (requests_.empty()) {
    const std::optional<store::LocalStore::Window> window = store.next_unshipped(protocol());
    if (!window) return false;
    window_ = window->id;
    requests_ = maker_.make(store, *window, most_bytes_);
    if (maker_.is_chapter_too_long()) wants_chapter_ = true;
    if (requests_.empty()) store.mark_shipped(protocol(), window_);
  }
  while (!requests_.empty()) ship_request(store);
  return true;
}

void OtlpDestination::ship_request(store::LocalStore& store) {
  const Response response = post(requests_.front().body);
  // It stays queued, unless an empty one has just got through: then the refusal is of what it holds.
  const bool was_misdirected = std::exchange(is_misdirected_, false);
  if (response.kind == Kind::misdirected && !was_misdirected) {
    is_misdirected_ = true;
    throw Failure("{}", describe(response));
  }
  const OtlpRequest request = std::move(requests_.front());
  requests_.pop_front();
  if (response.kind != Kind::accepted) {
    count_loss(response, request);
  } else {
    report_losses();
    if (!response.text.empty() && std::exchange(last_server_warning_, response.text) != response.text)
      warn_(fmt::format("{} takes the samples, and warns: {}.", name(), response.text));
  }
  if (requests_.empty()) store.mark_shipped(protocol(), window_);

  if (response.status == 413) most_bytes_ = std::max(request.body.size() / 2, smallest_request_bound);
  // The back-off keeps a server that refuses everything from using up the spool. It would keep a backlog of windows
  // that are too old from ever ending.
  const bool may_be_too_old = response.status == 400 && unix_time() - request.time > doubtful_age_seconds;
  if (response.kind == Kind::misdirected || (response.kind == Kind::refused && !may_be_too_old))
    throw Failure("{} has refused the last request", name());
}

// Throws RetryLater for a request that may be sent again.
OtlpDestination::Response OtlpDestination::post(const std::string& message) {
  const std::string body = settings_.uses_gzip ? gzipped(message) : message;
  store::HttpRequest request = settings_.request;
  request.body = body;
  Response response = Response::read(client_.post(request), settings_.secrets, unix_time());
  if (response.kind == Kind::retry) throw RetryLater(describe(response), response.retry_after_ns);
  return response;
}

void OtlpDestination::count_loss(const Response& response, const OtlpRequest& request) {
  if (response.kind != losses_.response.kind || response.status != losses_.response.status) report_losses();
  if (losses_.windows == 0) losses_.response = response;
  if (std::exchange(losses_.last_window, window_) != window_) ++losses_.windows;
  losses_.samples += request.samples;
  losses_.has_waits |= request.has_waits;
  losses_.rejected_profiles += response.rejected_profiles;
}

void OtlpDestination::report_losses() {
  const Losses losses = std::exchange(losses_, {});
  if (losses.windows == 0) return;
  const std::string amount = fmt::format("{}{} of {}", counted(losses.samples, "sample"),
                                         losses.has_waits ? " and the waits" : "", counted(losses.windows, "window"));
  std::string loss = "Dropped " + amount;
  if (losses.response.kind == Kind::unclear) loss = "Perhaps dropped " + amount;
  if (losses.response.kind == Kind::partial)
    loss = fmt::format("Dropped {} from among {}", counted(losses.rejected_profiles, "profile"), amount);
  warn_(fmt::format("{}, which only the agent's store now has: {}.", loss, describe(losses.response)));
}

std::string OtlpDestination::describe(const Response& response) const {
  if (response.status == 0) return fmt::format("no answer from {}: {}", name(), response.text);
  const char* how = "";
  if (response.status / 100 == 2) how = response.kind == Kind::partial ? " and a partial success" : ", but not in OTLP";
  return fmt::format("{} answers with status {}{}{}{}{}", name(), response.status, how,
                     response.text.empty() ? "" : ": ", response.text, cure_for(response));
}

}  // namespace unspool::agent
