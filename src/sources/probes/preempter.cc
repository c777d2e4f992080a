#include "sources/probes/preempter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sched.h>
#include <sys/resource.h>

#include <future>
#include <thread>

#include "sources/probes/bpf/gate_messages.h"
#include "support/clock.h"

namespace unspool::sources::probes {
namespace {

int occupy_cpu(void* waiting, void* tid, size_t /*size*/) {
  uint32_t value = 0;
  for (const uint64_t end_ns = now_ns() + longest_spin_ns; now_ns() < end_ns;) {
    if (bpf_map_lookup_elem(*static_cast<int*>(waiting), tid, &value) != 0) break;
  }
  return 0;
}

}  // namespace

bool take_over_cpu(int cpu, int real_time_priority) {
  cpu_set_t own = {};
  CPU_SET(cpu, &own);
  setpriority(PRIO_PROCESS, 0, PRIO_MIN);
  const sched_param priority = {real_time_priority};
  return sched_setaffinity(0, sizeof own, &own) == 0 && sched_setscheduler(0, SCHED_FIFO, &priority) == 0;
}

bool start_preempter(int cpu, Descriptor ring, int waiting) {
  std::promise<bool> started;
  std::future<bool> has_started = started.get_future();
  std::thread([cpu, ring = std::move(ring), waiting, started = std::move(started)]() mutable {
    ring_buffer* reader = ring_buffer__new(ring.get(), occupy_cpu, &waiting, nullptr);
    take_over_cpu(cpu, 1);
    const bool is_ready = reader != nullptr && sched_getcpu() == cpu;
    started.set_value(is_ready);
    while (is_ready && (ring_buffer__poll(reader, -1) >= 0 || errno == EINTR)) {
    }
    ring_buffer__free(reader);
  }).detach();
  return has_started.get();
}

}  // namespace unspool::sources::probes
