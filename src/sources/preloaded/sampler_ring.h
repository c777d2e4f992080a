#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "preload/protocol/ring.h"

namespace unspool::sources {

// The recorder's side of the memory that samplers write to. A wild store in the target can reach it, so sizes in it are
// checked before use.
class SamplerRing {
 public:
  using TakeRecord = std::function<void(const preload::Record&, std::string_view payload)>;

  SamplerRing(const preload::Preload& library, uint32_t shard_count, uint64_t extra_bytes = 0);
  explicit SamplerRing(uint64_t period_ns);
  SamplerRing() : SamplerRing(preload::cpu_sampler, 0) {}  // for a tracer, which has only the gate
  SamplerRing(const SamplerRing&) = delete;
  SamplerRing& operator=(const SamplerRing&) = delete;
  ~SamplerRing();

  // The value for the library's variable.
  std::string address() const;

  // The NAME=VALUE settings that make a command preload the sampler, and use this. Throws Failure if it cannot be
  // found.
  std::vector<std::string> environment() const;

  preload::Ring& shared() const { return *ring_; }

  // Gives each record that has been published since the last call, and frees the shards of writers that have died.
  void drain(const TakeRecord& take);

 private:
  void read_shard(uint32_t index, const TakeRecord& take);

  const preload::Preload library_;
  int segment_ = -1;
  preload::Ring* ring_ = nullptr;
  std::vector<uint64_t> read_until_;  // by shard
};

// Of a thread or a process.
bool is_gone(uint32_t id);

bool is_sampler(std::string_view path);

}  // namespace unspool::sources
