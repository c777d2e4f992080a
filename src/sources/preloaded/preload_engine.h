#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sources/engine.h"
#include "sources/preloaded/sampler_ring.h"
#include "support/file.h"

namespace unspool::sources {

// Why the program cannot take a preloaded library, and the cure. Nothing if it can.
std::optional<std::string> find_obstacle_to_preload(const std::string& program);

// Takes it off the end of the payload, into which its objects point.
target::TickCopy take_tick_part(const preload::Record& record, std::string_view& payload);

// A sample of the frames in a record.
Sampled parse_frames(const preload::Record& record, std::string_view words);

// What the engines with a preloaded sampler share: following the command's processes, threads and code.
class PreloadEngine : public Engine {
 public:
  std::vector<std::string> environment() const override { return environment_; }
  std::vector<int> descriptors() const override { return {drain_timer_.get()}; }
  bool expects_new_process() const override;
  void stop() override;

 protected:
  static constexpr uint64_t usual_drain_interval_ns = 10'000'000;

  PreloadEngine(const Scope& scope, std::unique_ptr<SamplerRing> ring);

  preload::Ring& ring() const { return ring_->shared(); }
  bool has_stopped() const { return has_stopped_; }

  // Appends the events of processes, threads and code. `take` gets every record.
  void drain_ring(std::vector<Event>& events, const SamplerRing::TakeRecord& take);

  // Samplers have no descriptor to wake the recorder with.
  void set_drain_interval(uint64_t interval_ns) const;

  void note_missed_programs(profile::Run& run, std::string_view subject) const;

 private:
  // A program went unsampled if nothing was heard from its process after the launch. Records come in any order.
  struct Launch {
    uint64_t launched_ns = 0;
    uint64_t heard_ns = 0;
    std::string program;
  };

  void follow(const preload::Record& record, std::string_view payload, std::vector<Event>& events);

  const std::unique_ptr<SamplerRing> ring_;
  const std::vector<std::string> environment_ = ring_->environment();
  const Descriptor drain_timer_;
  std::unordered_map<uint32_t, Launch> launches_;  // by process
  bool had_forks_under_way_ = false;               // as the last drain began
  bool has_stopped_ = false;
};

}  // namespace unspool::sources
