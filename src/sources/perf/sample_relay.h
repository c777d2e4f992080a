#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "sources/live/thinner.h"
#include "sources/perf/perf_record.h"
#include "sources/perf/perf_ring.h"

namespace unspool::sources {

// Keeps one CPU's ring of samples from overflowing where the recorder cannot raise its priority, and so gets no more of
// the CPUs than any one of the target's threads. A record takes 64 KB of the ring however little stack it holds, so the
// ring lasts some tens of milliseconds. A thread of its own moves the used bytes to a larger buffer. That thread takes
// no lock and does so little that its share suffices. When either buffer fills up, it thins the samples.
class SampleRelay {
 public:
  // `capacity` is a power of two. Throws Failure.
  SampleRelay(PerfRing& ring, const RecordLayout& layout, uint64_t capacity);
  ~SampleRelay() { stop(); }

  // Readable when the buffer has records.
  int descriptor() const { return has_records_.get(); }

  // Takes the buffer's records. Call it after reading the ring, so that all the earlier ones are seen.
  void drain(const std::function<void(ParsedRecord)>& take);

  void stop();

  // Samples that found no room even after thinning.
  uint64_t lost() const { return lost_.load(std::memory_order_relaxed); }

 private:
  // A record follows it. A size of 0 means that the next entry is at the start of the buffer.
  struct Entry {
    uint32_t size = 0;
    uint32_t count = 0;
  };

  void run();
  void move_records();
  uint8_t* reserve(uint64_t size, uint64_t& head);
  uint8_t* at(uint64_t position) const;

  PerfRing& ring_;
  const RecordLayout layout_;
  const uint64_t capacity_;
  const std::unique_ptr<uint8_t[]> buffer_;
  // Positions only grow. An empty buffer starts again at its first byte, so that few of its pages are ever touched.
  std::atomic<uint64_t> head_ = 0;
  std::atomic<uint64_t> tail_ = 0;
  std::atomic<uint64_t> origin_ = 0;
  std::atomic<uint64_t> lost_ = 0;
  std::vector<uint8_t> wrapped_;
  Thinner thinner_;
  Descriptor has_records_;
  Descriptor must_stop_;
  std::thread thread_;
};

}  // namespace unspool::sources
