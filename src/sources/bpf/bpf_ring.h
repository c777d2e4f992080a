#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "support/file.h"

namespace unspool::sources {

// A BPF ring buffer and its consumer. libbpf's consumer maps the whole buffer twice, which doubles its resident size.
// This one maps again only what a message that wraps around can reach.
class BpfRing {
 public:
  // `size` is a power of two. Throws Failure.
  BpfRing(uint32_t size, uint32_t largest_message);
  BpfRing(const BpfRing&) = delete;
  BpfRing& operator=(const BpfRing&) = delete;
  ~BpfRing();

  int descriptor() const { return map_.get(); }

  // Takes the messages that are there now. Each is valid only during its call.
  void drain(const std::function<void(const void* message, uint32_t size)>& take);

 private:
  const uint32_t size_;
  const Descriptor map_;
  std::span<uint8_t> consumer_;  // a page that starts with its position
  std::span<uint8_t> producer_;  // the same, and then the messages
};

}  // namespace unspool::sources
