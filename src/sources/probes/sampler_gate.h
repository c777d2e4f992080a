#pragma once

#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "sources/preloaded/sampler_ring.h"
#include "sources/probes/gate.h"

namespace unspool::sources::probes {

// The gate for a command that has the sampler preloaded: its threads make themselves wait, on a futex. The constructor
// throws Failure.
class SamplerGate final : public Gate {
 public:
  SamplerGate();

  const std::vector<std::string>& environment() const { return environment_; }

  // Whether every thread that has come to it since then has waited.
  bool is_open_since(uint64_t time_ns) const { return !slots_.is_tracer_absent && reopened_ns_ < time_ns; }

  std::optional<Hold> next() override;
  bool is_waiting(const Hold& hold) const override;
  void release(const Hold& hold) override;
  bool has_missed(HoldReason reason) const override { return slots_.was_missed[reason]; }
  void close() override;

 private:
  SamplerRing ring_;
  preload::GateSlots& slots_;
  std::vector<std::string> environment_;
  std::array<std::atomic<bool>, preload::gate_slot_count> is_taken_ = {};  // given out by next(), and not yet released
  uint32_t last_slot_ = 0;
  std::atomic<uint64_t> reopened_ns_ = 0;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace unspool::sources::probes
