#include "preload/sampling.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include <array>
#include <cstdlib>

#include "library/loader.h"
#include "library/system.h"
#include "preload/child_environment.h"
#include "preload/cpu_timer.h"
#include "preload/gate_client.h"
#include "preload/mapping_records.h"
#include "preload/ring_writer.h"
#include "preload/signal_stack.h"
#include "preload/stack_copy.h"
#include "preload/timer_signal.h"
#include "preload/waiting_wrappers.h"
#include "unwind/arch/architectures.h"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __msan_init();

namespace unspool::preload {
namespace {

using library::address_of;
using library::system_call;

using ThreadName = std::array<char, 16>;

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadName reported_name = {};
constinit library::LoadedRange own_code;
constinit pthread_key_t thread_end_key = 0;

bool report_name(RecordKind kind) {
  ThreadName name = {};
  system_call(SYS_prctl, PR_GET_NAME, address_of(name.data()));
  if (kind == RecordKind::named && name == reported_name && name[0] != '\0') return true;
  if (!write_text(kind, name.data())) return false;
  reported_name = name;
  return true;
}

struct Frames {
  uint64_t* words;
  uint32_t count = 0;
  uint64_t last_sp = 0;
  bool has_guess = false;
};

int add_frame(const unspool_frame* frame, void* data) {
  Frames& frames = *static_cast<Frames*>(data);
  const uint64_t address = address_of(frame->pc) - (frame->interrupted != 0 ? 0 : 1);
  frames.last_sp = address_of(frame->sp);
  frames.has_guess |= frame->method == UNSPOOL_METHOD_FRAME_POINTER;
  if (own_code.contains(address)) return 0;
  if (frames.count == max_frames) return 1;
  frames.words[frames.count++] = (address & address_mask) | static_cast<uint64_t>(frame->method) << method_shift;
  return 0;
}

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
  writer.record().ending = static_cast<uint8_t>(unspool_walk(context, add_frame, &frames));
  return frames;
}

bool write_sample(const ucontext_t* context, uint32_t periods) {
  if (!report_name(RecordKind::named)) return false;
  RecordWriter writer(RecordKind::sample);
  if (!writer) return false;
  writer.record().count = periods;
  Frames frames = walk(context, writer);
  bool has_generated_code = false;
  if (!record_mappings_of({frames.words, frames.count}, &has_generated_code)) return false;

  constexpr uint32_t scratch_words = 512;
  GoThread go = {};
  const bool is_gos = has_go_code() && frames.count <= max_frames - scratch_words &&
                      find_go_thread(context, {frames.words + frames.count, scratch_words}, go);
  const bool is_complete = writer.record().ending == UNSPOOL_END_COMPLETE;
  const bool is_in_doubt = (!is_complete || frames.has_guess) && (has_generated_code || has_go_code());
  if (is_gos || is_in_doubt || writer.record().ending == UNSPOOL_END_BAD_RETURN_ADDRESS) {
    // A copy takes the place of the frames, so after one that fails they are walked again.
    StackCopyRecord& copy = *writer.payload<StackCopyRecord>();
    if (const uint64_t size =
            is_gos ? copy_go_stacks(context, go, copy) : copy_stack(context, frames.last_sp, is_complete, copy)) {
      writer.record().kind = RecordKind::stack_copy;
      writer.publish(size);
      return true;
    }
    frames = walk(context, writer);
  }
  writer.publish(frames.count * sizeof(uint64_t));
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

bool introduce_process() {
  Ring* ring = open_ring();
  if (ring == nullptr) return false;
  struct stat pids = {};
  system_call(SYS_newfstatat, AT_FDCWD, address_of("/proc/self/ns/pid"), address_of(&pids));
  if (pids.st_ino != 0 && pids.st_ino != ring->pid_namespace) {
    ++ring->processes_in_other_namespaces;
    leave_ring();
    return false;
  }
  learn_clock_offset();
  report_name(RecordKind::started);
  return true;
}

void expect_fork() {
  if (Ring* ring = open_ring()) ++ring->forks_under_way;
}

// It has its parent's signal stack, if that thread had one.
void start_forked_process() {
  forget_recorded_mappings();
  stop_cpu_timer();
  Ring* ring = open_ring();
  const bool is_sampled = introduce_process();
  if (ring != nullptr) --ring->forks_under_way;
  if (is_sampled) start_thread(pthread_getspecific(thread_end_key));
}

// The files that a program starts with are recorded at once, so that the recorder has them before they can be deleted.
int record_image_mappings(dl_phdr_info* image, size_t /*size*/, void* /*unused*/) {
  for (const Elf64_Phdr& load : std::span(image->dlpi_phdr, image->dlpi_phnum)) {
    if (load.p_type != PT_LOAD || (load.p_flags & PF_X) == 0) continue;
    const library::LoadedRange code = {image->dlpi_addr + load.p_vaddr, image->dlpi_addr + load.p_vaddr + load.p_memsz};
    if (code.contains(reinterpret_cast<uint64_t>(record_image_mappings))) own_code = code;
    record_mappings_of({&code.start, 1});
  }
  return 0;
}

void join_recording() {
  const char* address = std::getenv(ring_variable);
  if (address == nullptr) return;
  remember_recording(address);
  attach_ring(address);
  if (pthread_key_create(&thread_end_key, end_thread) != 0) leave_ring();
  if (!introduce_process()) return;
  dl_iterate_phdr(record_image_mappings, nullptr);
  pthread_atfork(expect_fork, nullptr, start_forked_process);
  take_timer_signal(handle_timer);
  start_thread(nullptr);
}

// libc's own constructor has not set it yet.
[[gnu::constructor(101)]] void prepare_libc(int /*count*/, char** /*arguments*/, char** environment) {
  if (environ == nullptr) environ = environment;
  // This runs before a sanitizer has started, whose versions of libc's functions would crash until then.
  for (const auto start : {__tsan_init, __msan_init}) {
    if (start != nullptr) start();
  }
}

}  // namespace

[[gnu::constructor]] void start_process() {
  constinit static std::atomic<bool> has_started = false;
  if (has_started.exchange(true)) return;
  const int error = errno;
  // Samples are too far apart for predictions to stay in the processor's caches.
  unspool_set_caching(UNSPOOL_CACHE_RULES);
  join_recording();
  errno = error;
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

// AddressSanitizer ends a program that has any library preloaded before its own, unless it is told not to.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {  // NOLINT: its name is given
  return "verify_asan_link_order=0";
}
