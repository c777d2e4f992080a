#include "sources/preloaded/sampler_ring.h"

#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>

#include "support/clock.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::sources {
namespace {

// A sample costs its thread some 20 microseconds, so they are taken no more often than this.
constexpr uint64_t least_stack_interval = 4 * millisecond;

// A writer that meets new code holds two shards, and writers may be preempted.
uint32_t shards_needed() { return std::clamp(2 * std::thread::hardware_concurrency(), 64U, preload::max_shards); }

namespace fs = std::filesystem;

std::string find_sampler(const char* name) {
  std::error_code error;
  const fs::path folder = fs::read_symlink("/proc/self/exe", error).parent_path();
  if (error) throw Failure("cannot read /proc/self/exe ({}); mount /proc", error.message());
  const fs::path built = folder / name;
  const fs::path installed = (folder / UNSPOOL_SAMPLER_FOLDER / name).lexically_normal();
  for (const std::string path : {built, installed}) {
    if (access(path.c_str(), R_OK) != 0) continue;
    if (path.find_first_of(" :$") == std::string::npos) return path;
    throw Failure("LD_PRELOAD cannot name {}; install unspool under a path with no space, colon or dollar sign", path);
  }
  throw Failure("the sampler is at neither {} nor {}; install unspool again", built.string(), installed.string());
}

}  // namespace

SamplerRing::SamplerRing(uint64_t period_ns) : SamplerRing(preload::cpu_sampler, shards_needed()) {
  ring_->period_ns = period_ns;
  ring_->periods_per_stack = std::max<uint64_t>((least_stack_interval + period_ns / 2) / period_ns, 1);
}

SamplerRing::SamplerRing(const preload::Preload& library, uint32_t shard_count, uint64_t extra_bytes)
    : library_(library), read_until_(shard_count) {
  const size_t size = sizeof(preload::Ring) + read_until_.size() * preload::shard_size + extra_bytes;
  segment_ = shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600);
  void* memory = segment_ >= 0 ? shmat(segment_, nullptr, 0) : nullptr;
  const int error = errno;
  if (segment_ >= 0) shmctl(segment_, IPC_RMID, nullptr);  // Linux lets others attach for as long as anyone is attached
  if (memory == nullptr || reinterpret_cast<intptr_t>(memory) == -1) {
    throw Failure("cannot get {} MB of System V shared memory for the sampler ({}); see the limits in 'ipcs -lm'",
                  (size >> 20) + 1, error_text(error));
  }
  struct stat pids = {};
  stat("/proc/self/ns/pid", &pids);
  ring_ = static_cast<preload::Ring*>(memory);
  ring_->token = now_ns(CLOCK_REALTIME);
  ring_->pid_namespace = pids.st_ino;
  ring_->shard_count = static_cast<uint32_t>(read_until_.size());
}

SamplerRing::~SamplerRing() {
  ring_->is_closed = true;
  shmdt(ring_);
}

std::string SamplerRing::address() const { return fmt::format("{}:{}", segment_, ring_->token); }

void SamplerRing::drain(const TakeRecord& take) {
  const auto self = static_cast<uint32_t>(getpid());
  for (uint32_t index = 0; index < read_until_.size(); ++index) {
    preload::Shard& shard = ring_->shards[index];
    read_shard(index, take);
    uint32_t holder = shard.holder;
    const bool needs_nothing = holder == 0 ? shard.end == 0 : !is_gone(holder);
    if (needs_nothing || !shard.holder.compare_exchange_strong(holder, self)) continue;
    read_shard(index, take);
    read_until_[index] = 0;
    shard.end = 0;
    shard.holder = 0;
  }
}

void SamplerRing::read_shard(uint32_t index, const TakeRecord& take) {
  const uint64_t end = std::min(ring_->shards[index].end.load(), preload::shard_size);
  const char* bytes = reinterpret_cast<const char*>(ring_->bytes_of(index));
  for (uint64_t& next = read_until_[index]; next + sizeof(preload::Record) <= end;) {
    preload::Record record = {};
    std::memcpy(&record, bytes + next, sizeof record);
    const uint64_t size = preload::record_size(record.payload_size);
    if (size > std::min(end - next, preload::largest_record)) return;
    take(record, {bytes + next + sizeof record, record.payload_size});
    next += size;
  }
}

std::vector<std::string> SamplerRing::environment() const {
  std::string preloads = find_sampler(library_.file_name);
  if (const char* own = std::getenv("LD_PRELOAD"); own != nullptr && *own != '\0')
    preloads = library_.goes_first ? preloads + ":" + own : own + (":" + preloads);
  return {"LD_PRELOAD=" + preloads, fmt::format("{}={}", library_.variable, address())};
}

bool is_gone(uint32_t id) { return kill(static_cast<pid_t>(id), 0) != 0 && errno == ESRCH; }

bool is_sampler(std::string_view path) {
  return base_name(path) == preload::cpu_sampler.file_name || base_name(path) == preload::heap_sampler.file_name;
}

}  // namespace unspool::sources
