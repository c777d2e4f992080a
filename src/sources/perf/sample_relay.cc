#include "sources/perf/sample_relay.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <system_error>

#include "sources/live/thread_priority.h"
#include "support/failure.h"

namespace unspool::sources {
namespace {

constexpr uint64_t word = sizeof(uint64_t);

// Writes `record` without the unused part of its stack dump, or with no `out` only gives that size. A word of the
// unused part stays, to show that the copy stopped early.
uint64_t compact(const Region& record, const ParsedRecord& parsed, uint8_t* out) {
  const Region& dump = parsed.stack_dump;
  const Sampled* sample = std::get_if<Sampled>(&parsed.event.what);
  const uint64_t kept =
      sample != nullptr ? std::min(dump.size, sample->user.stack.size / word * word + word) : dump.size;
  const auto size = static_cast<uint16_t>(record.size - (dump.size - kept));
  if (out == nullptr) return size;
  if (kept == dump.size) return std::copy_n(record.data, size, out) - out;
  const uint64_t offset = dump.data - record.data;
  std::copy(dump.data + dump.size, record.data + record.size, std::copy_n(record.data, offset + kept, out));
  std::memcpy(out + offset - word, &kept, word);
  std::memcpy(out + offsetof(perf_event_header, size), &size, sizeof size);
  return size;
}

}  // namespace

SampleRelay::SampleRelay(PerfRing& ring, const RecordLayout& layout, uint64_t capacity)
    : ring_(ring),
      layout_(layout),
      capacity_(capacity),
      buffer_(std::make_unique_for_overwrite<uint8_t[]>(capacity)),
      wrapped_(UINT16_MAX),
      has_records_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      must_stop_(eventfd(0, EFD_CLOEXEC)) {
  if (!has_records_ || !must_stop_) throw Failure("cannot make an eventfd: {}", error_text());
  try {
    thread_ = std::thread([this] { run(); });
  } catch (const std::system_error& error) {
    throw Failure("cannot start a thread for each CPU ({}); raise 'ulimit -u'", error.what());
  }
}

void SampleRelay::stop() {
  if (!thread_.joinable()) return;
  eventfd_write(must_stop_.get(), 1);
  thread_.join();
}

void SampleRelay::run() {
  ThreadPriority priority(own_thread_id());
  priority.raise();
  std::array<pollfd, 2> watched = {{{ring_.descriptor(), POLLIN, 0}, {must_stop_.get(), POLLIN, 0}}};
  while (watched[1].revents == 0) {
    poll(watched.data(), watched.size(), -1);
    move_records();
    eventfd_write(has_records_.get(), 1);
  }
}

uint8_t* SampleRelay::at(uint64_t position) const {
  return buffer_.get() + (position - origin_.load(std::memory_order_relaxed)) % capacity_;
}

// Moves `head` past the room, without publishing it. Null if there is none.
uint8_t* SampleRelay::reserve(uint64_t size, uint64_t& head) {
  const uint64_t tail = tail_.load(std::memory_order_acquire);
  if (tail == head) origin_.store(head, std::memory_order_relaxed);
  const uint64_t to_end = buffer_.get() + capacity_ - at(head);
  const uint64_t skipped = to_end < size ? to_end : 0;
  if (head + skipped + size - tail > capacity_) return nullptr;
  if (skipped > 0) std::memset(at(head), 0, sizeof(Entry));
  head += skipped + size;
  return at(head - size);
}

void SampleRelay::move_records() {
  PerfRing::Reader reader(ring_, wrapped_);
  // A ring that is mostly full shows that even this thread lacks time. Leaving a sample out costs it the least.
  const uint64_t ring_stride = std::min<uint64_t>(Thinner::stride_for(reader.waiting_bytes(), ring_.size()), 8);
  for (Region record = reader.peek(); !record.empty(); record = reader.peek()) {
    uint64_t head = head_.load(std::memory_order_relaxed);
    perf_event_header header = {};
    record.read(record.address, header);
    const bool is_sample = header.type == PERF_RECORD_SAMPLE;
    const uint64_t stride = Thinner::stride_for(head - tail_.load(std::memory_order_relaxed), capacity_);
    Thinner next = thinner_;
    const uint64_t count = is_sample ? next.pass(1, std::max(stride, ring_stride)) : 1;
    uint8_t* place = nullptr;
    if (count > 0) {
      const ParsedRecord parsed = parse_record(record, layout_);
      const Entry entry = {static_cast<uint32_t>(compact(record, parsed, nullptr)), static_cast<uint32_t>(count)};
      place = reserve(sizeof entry + entry.size, head);
      if (place == nullptr && !is_sample) return;
      if (place != nullptr) {
        std::memcpy(place, &entry, sizeof entry);
        compact(record, parsed, place + sizeof entry);
      }
    }
    if (!reader.claim()) continue;
    head_.store(head, std::memory_order_release);
    thinner_ = next;
    if (place == nullptr) lost_.fetch_add(count, std::memory_order_relaxed);
  }
}

void SampleRelay::drain(const std::function<void(ParsedRecord)>& take) {
  eventfd_t wake_ups = 0;
  eventfd_read(has_records_.get(), &wake_ups);
  const uint64_t head = head_.load(std::memory_order_acquire);
  for (uint64_t tail = tail_.load(std::memory_order_relaxed); tail < head;) {
    const uint8_t* const place = at(tail);
    Entry entry;
    std::memcpy(&entry, place, sizeof entry);
    if (entry.size == 0) {
      tail += buffer_.get() + capacity_ - place;
      continue;
    }
    ParsedRecord record = parse_record({place + sizeof entry, entry.size, 0}, layout_);
    if (Sampled* sample = std::get_if<Sampled>(&record.event.what)) {
      sample->count = entry.count;
      sample->is_thinned = entry.count > 1;
      sample->keep_stack();
    }
    tail += sizeof entry + entry.size;
    tail_.store(tail, std::memory_order_release);
    take(std::move(record));
  }
}

}  // namespace unspool::sources
