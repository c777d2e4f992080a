/* The programs that take samples. They know nothing of frames. */

#include "sources/bpf/crashes.h"
#include "sources/bpf/samples.h"
#include "sources/bpf/waits.h"

enum {
  software_event = 1,   /* PERF_TYPE_SOFTWARE */
  context_switches = 3, /* PERF_COUNT_SW_CONTEXT_SWITCHES */
  software_events = 16,
  sample_cost_ns = 100000, /* so a CPU takes at most 10,000 samples of one event a second */
  free_samples = 5000,     /* and this many more in a burst */
};

/* For a trace, the loader puts the tracer's map in its place. */
DEFINE_MAP(call_counts, BPF_MAP_TYPE_HASH, struct Task, struct CallCount, 1);

/* What one CPU remembers of an event whose every occurrence it sees. */
struct Pace {
  __u64 paid_until_ns;
  __u32 stride;
  __u32 position;
  __u32 chosen;
};

DEFINE_MAP(paces, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct Pace, software_events);

/* Of each run of `stride` occurrences, one at random, which then has that weight. The others get 0. The stride is 1 for
 * as long as samples stay within their budget. */
static __always_inline __u64 weigh_occurrence(__u32 event, __u64 now) {
  struct Pace* pace = bpf_map_lookup_elem(&paces, &event);
  if (!pace) return 1;
  if (pace->position >= pace->stride) {
    pace->paid_until_ns = (pace->paid_until_ns > now ? pace->paid_until_ns : now) + sample_cost_ns;
    const __u64 owed = (pace->paid_until_ns - now) / sample_cost_ns;
    pace->stride = owed > free_samples ? (owed - free_samples) / 4 + 1 : 1;
    pace->position = 0;
    pace->chosen = bpf_get_prandom_u32() % pace->stride;
  }
  return pace->position++ == pace->chosen ? pace->stride : 0;
}

static __always_inline int has_open_calls(__u64 goroutine, __u32 id, struct SampledCalls* found) {
  const struct Task task = {goroutine, id, 0};
  const struct CallCount* calls = bpf_map_lookup_elem(&call_counts, &task);
  if (!calls || calls->count == 0) return 0;
  *found = (struct SampledCalls){goroutine, calls->since_ns};
  return 1;
}

/* Whether a trace wants the sample. Global, so that its branches do not multiply those that the verifier follows. */
__noinline int is_within_call(__u64 event_config, __u64 goroutine, struct SampledCalls* found) {
  struct task_struct* task = bpf_get_current_task_btf();
  const int is_preempted = event_config == context_switches && bpf_core_field_exists(task->__state) &&
                           BPF_CORE_READ(task, __state) == task_running;
  if (!found || is_preempted) return 0;
  const struct bpf_pidns_info ids = ids_in_namespace(task, &settings);
  return (goroutine != 0 && has_open_calls(goroutine, ids.tgid, found)) || has_open_calls(0, ids.pid, found);
}

SEC("perf_event")
int copy_sample(void* context) {
  struct bpf_perf_event_data_kern* overflow = context;
  struct perf_event* event = BPF_CORE_READ(overflow, event);
  const __u64 config = BPF_CORE_READ(event, attr.config);
  struct Occasion occasion = {bpf_ktime_get_ns(), source_id(event), 0, 0, -1};
  /* A timer's samples keep their first period, also once that has been changed. */
  const int has_rate = BPF_CORE_READ_BITFIELD_PROBED(&event->attr, freq) != 0;
  occasion.weight = has_rate ? BPF_CORE_READ(overflow, data, period) : BPF_CORE_READ(event, attr.sample_period);
  if (!has_rate && occasion.weight == 1 && BPF_CORE_READ(event, attr.type) == software_event &&
      !settings.only_in_calls) {
    occasion.weight = weigh_occurrence(config, occasion.time_ns);
    if (occasion.weight == 0) return 0;
  }

  struct task_struct* task = bpf_get_current_task_btf();
  struct Extent extent = {0};
  find_extent(task, 1, &extent);
  if (settings.only_in_calls && !is_within_call(config, extent.go.goroutine, &occasion.calls)) return 0;
  if (thin_large_stack(&extent, settings.only_in_calls && config == context_switches))
    send_sample(context, 1, task, &extent, &occasion);
  return 0; /* perf is to write no record of its own */
}

char program_license[] SEC("license") = "Dual MIT/GPL";
