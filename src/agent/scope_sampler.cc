#include "agent/scope_sampler.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "sources/live/running_processes.h"
#include "support/clock.h"
#include "support/failure.h"

namespace unspool::agent {
namespace {

constexpr uint64_t shortest_pause = 500 * millisecond;
constexpr uint64_t longest_pause = 30 * second;

double in_seconds(uint64_t ns) { return static_cast<double>(ns) / second; }

}  // namespace

ScopeSampler::ScopeSampler(sources::Scope scope, sources::SamplingOptions options, const Warn& warn)
    : scope_(std::move(scope)),
      options_(std::move(options)),
      warn_(warn),
      engine_(sources::start_engine(scope_, options_)) {}

ino_t ScopeSampler::find_cgroup() const {
  struct stat status = {};
  return stat(scope_.path.c_str(), &status) == 0 ? status.st_ino : 0;
}

bool ScopeSampler::follow_cgroup() {
  const ino_t found = find_cgroup();
  const bool has_changed = std::exchange(cgroup_, found) != found;
  if (has_changed) counted_ns_ = 0;
  if (found == 0) {
    if (has_changed) warn_(fmt::format("The cgroup {} is gone, and is sampled again once it is back.", scope_.path));
  } else if (has_changed || (outage_ && now_ns() >= outage_->retry_at_ns)) {
    restart();
    return true;
  } else if (outage_) {
    count_missed_time();
  }
  return false;
}

void ScopeSampler::restart() {
  try {
    engine_ = sources::start_engine(scope_, options_);
  } catch (const Failure& failure) {
    if (!outage_) outage_ = {.since_ns = now_ns()};
    if (std::exchange(outage_->cause, failure.what()) != failure.what())
      warn_(fmt::format("Nothing is sampled, and the agent keeps trying: {}.", failure.what()));
    outage_->pause_ns = std::clamp(2 * outage_->pause_ns, shortest_pause, longest_pause);
    outage_->retry_at_ns = now_ns() + outage_->pause_ns;
    return count_missed_time();
  }
  count_missed_time();
  if (outage_) warn_(fmt::format("The cgroup {} is sampled again. {}", scope_.path, describe_outage()));
  outage_.reset();
}

void ScopeSampler::finish() {
  if (!outage_) return;
  count_missed_time();
  warn_(fmt::format("The cgroup {} was not sampled again. {}", scope_.path, describe_outage()));
}

void ScopeSampler::count_missed_time() {
  const uint64_t used_ns = std::max(sources::read_cpu_time_ns(scope_), counted_ns_);
  const uint64_t more_ns = used_ns - std::exchange(counted_ns_, used_ns);
  missed_ns_ += more_ns;
  if (outage_) outage_->cpu_ns += more_ns;
}

std::string ScopeSampler::describe_outage() const {
  const Outage& outage = outage_.value();
  const std::string gap = fmt::format("The last {:.1f} s went unsampled", in_seconds(now_ns() - outage.since_ns));
  if (outage.cpu_ns == 0) return gap + ".";
  return fmt::format("{}, with {:.2f} s of CPU time, which counts as lost samples.", gap, in_seconds(outage.cpu_ns));
}

uint64_t ScopeSampler::take_missed_samples() {
  const uint64_t period_ns = second / options_.frequency_hz;
  return std::exchange(missed_ns_, missed_ns_ % period_ns) / period_ns;
}

}  // namespace unspool::agent
