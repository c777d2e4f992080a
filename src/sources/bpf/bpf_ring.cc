#include "sources/bpf/bpf_ring.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "sources/bpf/bpf_object.h"

namespace unspool::sources {
namespace {

std::span<uint8_t> map_part(const Descriptor& map, size_t offset, size_t size, int protection) {
  void* start = map ? mmap(nullptr, size, protection, MAP_SHARED, map.get(), static_cast<off_t>(offset)) : MAP_FAILED;
  if (start == MAP_FAILED) BpfObject::refuse(errno);
  return {static_cast<uint8_t*>(start), size};
}

template <class Word>
std::atomic_ref<Word> shared_word(uint8_t* bytes) {
  return std::atomic_ref(*reinterpret_cast<Word*>(bytes));
}

}  // namespace

BpfRing::BpfRing(uint32_t size, uint32_t largest_message)
    : size_(size), map_(bpf_map_create(BPF_MAP_TYPE_RINGBUF, "unspool_stacks", 0, 0, size, nullptr)) {
  const size_t page = getpagesize();
  producer_ = map_part(map_, page, page + size + std::min(largest_message, size), PROT_READ);
  consumer_ = map_part(map_, 0, page, PROT_READ | PROT_WRITE);
}

BpfRing::~BpfRing() {
  for (const std::span<uint8_t> part : {consumer_, producer_}) munmap(part.data(), part.size());
}

void BpfRing::drain(const std::function<void(const void*, uint32_t)>& take) {
  const std::atomic_ref consumed = shared_word<uint64_t>(consumer_.data());
  const uint64_t end = shared_word<uint64_t>(producer_.data()).load(std::memory_order_acquire);
  for (uint64_t position = consumed.load(std::memory_order_relaxed); position < end;) {
    uint8_t* record = &producer_[consumer_.size() + (position & (size_ - 1))];
    const uint32_t header = shared_word<uint32_t>(record).load(std::memory_order_acquire);
    if ((header & BPF_RINGBUF_BUSY_BIT) != 0) return;
    const uint32_t length = header & ~uint32_t{BPF_RINGBUF_DISCARD_BIT};
    if (length == header) take(record + BPF_RINGBUF_HDR_SZ, length);
    position += BPF_RINGBUF_HDR_SZ + (length + 7) / 8 * 8;
    consumed.store(position, std::memory_order_release);
  }
}

}  // namespace unspool::sources
