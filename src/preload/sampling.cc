#include "preload/sampling.h"

#include <pthread.h>
#include <unspool/unspool.h>

#include "library/system.h"
#include "preload/cpu_timer.h"
#include "preload/fault_handler.h"
#include "preload/gate_client.h"
#include "preload/mapping_records.h"
#include "preload/process.h"
#include "preload/python_frames.h"
#include "preload/ring_writer.h"
#include "preload/seccomp.h"
#include "preload/signal_stack.h"
#include "preload/stack_copy.h"
#include "preload/timer_signal.h"
#include "preload/waiting_wrappers.h"
#include "unwind/arch/architectures.h"

namespace unspool::preload {
namespace {

using library::address_of;

constinit pthread_key_t thread_end_key = 0;

uint64_t pc_of(const ucontext_t* context) {
  return *reinterpret_cast<const uint64_t*>(address_of(context) + HostArch::context_offsets[HostArch::pc]);
}

// The frames go straight into the ring buffer, so the depth of a stack costs the thread nothing.
Frames walk(const ucontext_t* context, RecordWriter& writer) {
  Frames frames = {writer.payload<uint64_t>()};
  // Time in a wrapped function may come due only once that has returned.
  if (const uint64_t function = just_finished_function(); function != 0 && own_code.contains(pc_of(context))) {
    frames.words[frames.count++] = function | uint64_t{UNSPOOL_METHOD_CONTEXT} << method_shift;
  }
  writer.record().ending = add_frames(context, frames);
  return frames;
}

bool write_sample(const ucontext_t* context, uint32_t periods) {
  if (!report_thread_name()) return false;
  RecordWriter writer(RecordKind::sample);
  if (!writer) return false;
  writer.record().count = periods;
  Frames frames = walk(context, writer);
  const std::optional<StackCode> code = record_mappings_of({frames.words, frames.count});
  if (!code) return false;

  constexpr uint32_t scratch_words = 512;
  GoThread go = {};
  const bool is_gos = has_go_code() && frames.count <= max_frames - scratch_words &&
                      find_go_thread(context, {frames.words + frames.count, scratch_words}, go);
  const bool is_complete = writer.record().ending == UNSPOOL_END_COMPLETE;
  const bool is_in_doubt = code->has_generated_code || ((!is_complete || frames.has_guess) && has_go_code());
  if (is_gos || is_in_doubt || writer.record().ending == UNSPOOL_END_BAD_RETURN_ADDRESS) {
    // A copy takes the place of the frames, so after one that fails they are walked again.
    StackCopyRecord& copy = *writer.payload<StackCopyRecord>();
    if (const uint64_t size =
            is_gos ? copy_go_stacks(context, go, copy) : copy_stack(context, frames.last_sp, is_complete, copy)) {
      writer.record().kind = RecordKind::stack_copy;
      writer.publish(add_python_frames(writer, size));
      return true;
    }
    frames = walk(context, writer);
  }
  writer.publish(add_python_frames(writer, frames.count * sizeof(uint64_t)));
  return true;
}

void take_sample(const ucontext_t* context, Expiry expiry) {
  Ring* ring = open_ring();
  if (ring == nullptr) return stop_cpu_timer();
  const auto periods = static_cast<uint32_t>(expiry.periods);
  if (!write_sample(context, periods)) {
    ring->lost_periods += periods;
  } else if (expiry.is_at_tick) {
    ring->periods_at_ticks += periods;
  }
}

void handle_timer(const siginfo_t& signal, ucontext_t* context) {
  const SamplerWork work;           // the return from a handler is a system call too
  if (signal.si_code == POLL_IN) {  // a tracer's breakpoint
    if (Ring* ring = open_ring()) wait_at_gate(ring->gate, hold_breakpoint);
    return;
  }
  serve_cpu_timer(signal, context, has_room_to_sample(context) ? take_sample : nullptr);
}

void end_thread(void* /*unused*/) {
  stop_cpu_timer();
  remove_signal_stack();
  write_text(RecordKind::ended);
}

// It has its parent's signal stack, if that thread had one.
void start_forked_process() {
  stop_cpu_timer();
  if (rejoin_after_fork()) start_thread(pthread_getspecific(thread_end_key));
}

bool is_traced() {
  const Ring* ring = open_ring();
  return ring != nullptr && ring->gate.tracer != 0;
}

}  // namespace

constinit const Preload this_preload = cpu_sampler;

[[gnu::constructor]] void start_process() {
  constinit static std::atomic<bool> has_started = false;
  if (has_started.exchange(true)) return;
  const int error = errno;
  // Samples are too far apart for predictions to stay in the processor's caches.
  unspool_set_caching(UNSPOOL_CACHE_RULES);
  if (pthread_key_create(&thread_end_key, end_thread) == 0 && join_recording(start_forked_process)) {
    take_timer_signal(handle_timer);
    start_thread(nullptr);
    if (!is_traced()) watch_faults(/*has_signal_stacks=*/true);
  }
  errno = error;
}

void before_exec() {
  if (is_traced()) ignore_timer_signal();
}

void after_failed_exec() {
  if (is_traced()) restore_timer_signal();
}

void before_filter() {
  delete_all_cpu_timers();
  release_timer_signal();
}

void start_thread(void* signal_stack) {
  if (signal_stack == nullptr) signal_stack = map_signal_stack();
  pthread_setspecific(thread_end_key, signal_stack);
  if (signal_stack != nullptr) install_signal_stack(signal_stack);
  Ring* ring = open_ring();
  if (ring == nullptr) return;
  unblock_timer_signal();
  if (ring->gate.tracer != 0)
    return wait_at_gate(ring->gate, own_pid() == own_tid() ? hold_new_process : hold_new_thread);
  if (signal_stack == nullptr || !start_cpu_timer(ring->period_ns, ring->periods_per_stack))
    ++ring->threads_without_timer;
}

}  // namespace unspool::preload
