#include "sources/perf/perf_attributes.h"

#include "sources/perf/perf_record.h"
#include "sources/perf/perf_ring.h"
#include "support/clock.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources {
namespace {

// Holds the return address wherever frame pointers are not set up, in all but the rarest code: see
// docs/frame-pointers.md.
constexpr uint32_t repair_window = 1024;

template <class Change>
void change_if_allowed(perf_event_attr& attributes, Change change) {
  perf_event_attr changed = attributes;
  change(changed);
  if (open_perf_event(changed, 0, -1)) attributes = changed;
}

// The kernel then walks the user frames once on its way back to user mode, where it may take page faults, and goes four
// times as deep.
void defer_user_chains(perf_event_attr& attributes) {
  reinterpret_cast<uint8_t*>(&attributes)[deferral_offset] |= deferral_bits;
}

}  // namespace

PerfAttributes choose_perf_attributes(const Scope& scope, const SamplingOptions& options, bool copy_stacks,
                                      bool has_cpu_time) {
  perf_event_attr common = dummy_event_attributes();
  common.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  common.sample_id_all = 1;
  common.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
  common.inherit = scope.kind == Scope::Kind::command || scope.kind == Scope::Kind::process;
  common.disabled = 1;
  common.enable_on_exec = scope.kind == Scope::Kind::command;

  PerfAttributes chosen = {common, common, std::nullopt};
  // Never set build_id. Linux 6.1 and 6.12 then flag the same mapping's record for other tools' events as holding a
  // build id, which crashes `perf record`.
  perf_event_attr& side_band = chosen.side_band;
  side_band.mmap = side_band.mmap2 = side_band.comm = side_band.comm_exec = side_band.task = 1;

  perf_event_attr& ticks = chosen.ticks;
  if (options.frequency_hz == 0) {
    ticks.context_switch = 1;  // here they wake nobody, and cannot push out the side band
    return chosen;
  }
  ticks.config = PERF_COUNT_SW_CPU_CLOCK;
  ticks.sample_period = second / options.frequency_hz;
  change_if_allowed(ticks, [](perf_event_attr& attributes) { attributes.read_format |= read_format_lost; });
  change_if_allowed(ticks, [](perf_event_attr& attributes) { attributes.exclude_kernel = 0; });
  if (copy_stacks) {
    // The copy is of one stack. The chain of frame pointers also crosses to a goroutine's.
    ticks.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN;
    ticks.exclude_callchain_kernel = ticks.exclude_kernel;
    ticks.sample_regs_user = user_register_mask(HostArch::elf_machine);
    ticks.sample_stack_user = largest_stack_copy;
  }
  ticks.exclude_idle = options.is_continuous;
  if (options.is_continuous && copy_stacks) {
    change_if_allowed(ticks, [](perf_event_attr& attributes) { attributes.sample_type |= PERF_SAMPLE_CGROUP; });
  }
  if (options.by_frame_pointers) ticks.sample_stack_user = repair_window;

  // Between a parent and its child the kernel trades events rather than switching them, so the parent's part of a
  // period would end with each child. From Linux 6.12 on, this stops that; a BPF program writes no record for it to be
  // in.
  if (!copy_stacks)
    change_if_allowed(ticks, [](perf_event_attr& attributes) { attributes.sample_type |= PERF_SAMPLE_READ; });

  // Switches happen in the kernel: without the right to sample it, the event opens but gives nothing.
  if (options.off_cpu && chosen.samples_kernel()) {
    chosen.switches = ticks;
    chosen.switches->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    chosen.switches->sample_period = 1;
    side_band.context_switch = copy_stacks;  // BPF programs time waits themselves
  }
  // A wait is counted when it ends, which is before a deferred chain would come.
  if (options.by_frame_pointers) change_if_allowed(ticks, defer_user_chains);
  if (!has_cpu_time) {
    ticks.config = PERF_COUNT_SW_DUMMY;
    ticks.sample_period = 0;
  }
  return chosen;
}

}  // namespace unspool::sources
