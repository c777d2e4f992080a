#include "preload/ring_writer.h"

#include <fcntl.h>
#include <sys/shm.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "library/system.h"
#include "preload/short_path.h"

namespace unspool::preload {
namespace {

using library::address_of;
using library::system_call;

constexpr uint64_t second = 1'000'000'000;

constinit std::atomic<Ring*> attached_ring = nullptr;
constinit uint64_t clock_offset_ns = 0;
constinit uint32_t process_id = 0;  // also for the child of a vfork(), which runs in its parent's memory

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local int child_has_filter = 0;

void attach_ring(const char* address) {
  char* rest = nullptr;
  const int segment = static_cast<int>(std::strtol(address, &rest, 10));
  shmid_ds status = {};
  if (*rest != ':' || shmctl(segment, IPC_STAT, &status) != 0 || status.shm_segsz < sizeof(Ring)) return;
  void* memory = shmat(segment, nullptr, 0);
  if (address_of(memory) == UINT64_MAX) return;
  auto* ring = static_cast<Ring*>(memory);
  if (ring->token != std::strtoull(rest + 1, nullptr, 10)) {
    shmdt(memory);
    return;
  }
  madvise(memory, status.shm_segsz, MADV_DONTDUMP);
  attached_ring = ring;
}

Ring* open_ring() {
  Ring* ring = attached_ring;
  return ring != nullptr && !ring->is_closed && child_has_filter == 0 ? ring : nullptr;
}

void leave_ring() { attached_ring = nullptr; }

// These ask the kernel, because another preloaded library may fake libc's answers.
uint64_t read_clock(clockid_t clock) {
  timespec time = {};
  system_call(SYS_clock_gettime, clock, address_of(&time));
  return time.tv_sec * second + time.tv_nsec;
}

uint64_t monotonic_ns() { return read_clock(CLOCK_MONOTONIC) - clock_offset_ns; }

// The file starts with "monotonic SECONDS NANOSECONDS".
void learn_process() {
  process_id = own_pid();
  char text[64] = {};
  const int64_t file = system_call(SYS_openat, AT_FDCWD, address_of("/proc/self/timens_offsets"), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  system_call(SYS_read, file, address_of(text), sizeof text - 1);
  system_call(SYS_close, file);
  char* rest = text + std::strcspn(text, " ");
  const uint64_t seconds = std::strtoll(rest, &rest, 10);
  clock_offset_ns = seconds * second + std::strtoll(rest, nullptr, 10);
}

bool is_learnt_process() { return own_pid() == process_id; }

uint32_t own_pid() { return static_cast<uint32_t>(system_call(SYS_getpid)); }
uint32_t own_tid() { return static_cast<uint32_t>(system_call(SYS_gettid)); }

// The line starts with the id, the name in parentheses, and the state.
char read_process_state(uint32_t pid) {
  const int64_t file = system_call(
      SYS_openat, AT_FDCWD, address_of(ShortPath("/proc/").decimal(pid).text("/stat").c_str()), O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  std::array<char, 40> line;
  int64_t end = system_call(SYS_read, file, address_of(line.data()), line.size()) - 3;
  system_call(SYS_close, file);
  while (end > 0 && line[end] != ')') --end;
  return end > 0 ? line[end + 2] : '\0';
}

// The first shards are tried first, so that the pages of the others are seldom touched.
RecordWriter::RecordWriter(RecordKind kind) {
  Ring* ring = open_ring();
  if (ring == nullptr) return;
  const uint32_t tid = own_tid();
  for (uint32_t index = 0; index < ring->shard_count; ++index) {
    Shard& shard = ring->shards[index];
    uint32_t nobody = 0;
    if (!shard.holder.compare_exchange_strong(nobody, tid)) continue;
    if (const uint32_t end = shard.end; end <= shard_size - largest_record) {
      shard_ = &shard;
      record_ = reinterpret_cast<Record*>(ring->bytes_of(index) + end);
      *record_ = {.pid = process_id, .tid = tid, .kind = kind};
      return;
    }
    shard.holder = 0;
  }
}

RecordWriter::~RecordWriter() {
  if (shard_ != nullptr) shard_->holder = 0;
}

void RecordWriter::publish(uint64_t payload_size, uint64_t time_ns) {
  record_->time_ns = time_ns;
  record_->payload_size = static_cast<uint32_t>(payload_size);
  shard_->end += static_cast<uint32_t>(record_size(payload_size));
}

bool write_text(RecordKind kind, std::string_view text, uint32_t pid, uint64_t time_ns) {
  RecordWriter writer(kind);
  if (!writer) return false;
  const size_t size = std::min<size_t>(text.size(), PATH_MAX);
  std::copy_n(text.begin(), size, writer.payload<char>());
  writer.record().pid = pid;
  writer.publish(size, time_ns);
  return true;
}

}  // namespace unspool::preload
