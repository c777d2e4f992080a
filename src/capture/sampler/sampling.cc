#include "capture/sampler/sampling.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unspool/unspool.h>

#include <array>
#include <cstdlib>

#include "capture/sampler/announced_code.h"
#include "capture/sampler/child_environment.h"
#include "capture/sampler/ring_writer.h"
#include "capture/sampler/timer_signal.h"
#include "local/loader.h"
#include "local/system.h"

namespace unspool::sampler {
namespace {

using local::address_of;
using local::system_call;

using ThreadName = std::array<char, 16>;

struct Thread {
  uint32_t timer_owner = 0;  // timers are not inherited, so after a fork this is another thread's id
  int timer = -1;
  ThreadName reported_name = {};
};

[[gnu::tls_model("initial-exec")]] constinit thread_local Thread this_thread;
constinit local::LoadedRange own_code;
constinit pthread_key_t thread_end_key = 0;

void stop_timer() {
  if (this_thread.timer_owner == own_tid()) delete_thread_timer(this_thread.timer);
  this_thread.timer_owner = 0;
}

bool report_name(RecordKind kind) {
  ThreadName name = {};
  system_call(SYS_prctl, PR_GET_NAME, address_of(name.data()));
  if (kind == RecordKind::named && name == this_thread.reported_name && name[0] != '\0') return true;
  if (!write_text(kind, name.data())) return false;
  this_thread.reported_name = name;
  return true;
}

struct Frames {
  uint64_t* words;
  uint32_t count = 0;
};

int add_frame(const unspool_frame* frame, void* data) {
  Frames& frames = *static_cast<Frames*>(data);
  const uint64_t address = address_of(frame->pc) - (frame->interrupted != 0 ? 0 : 1);
  if (own_code.contains(address)) return 0;
  if (frames.count == max_frames) return 1;
  frames.words[frames.count++] = (address & address_mask) | static_cast<uint64_t>(frame->method) << method_shift;
  return 0;
}

// The frames go straight into the ring, so the depth of a stack costs the thread nothing.
bool write_sample(const ucontext_t* context, uint32_t periods) {
  if (!report_name(RecordKind::named)) return false;
  RecordWriter writer(RecordKind::sample);
  if (!writer) return false;
  Frames frames = {writer.payload<uint64_t>()};
  writer.record().count = periods;
  writer.record().ending = static_cast<uint8_t>(unspool_walk(context, add_frame, &frames));
  if (!announce_code_of({frames.words, frames.count})) return false;
  writer.publish(frames.count * sizeof(uint64_t));
  return true;
}

void handle_tick(const ucontext_t* context, uint32_t periods) {
  Ring* ring = open_ring();
  if (ring == nullptr) return stop_timer();
  if (!write_sample(context, periods)) ring->lost_periods += periods;
}

void end_thread(void* /*unused*/) {
  stop_timer();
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
  report_name(RecordKind::started);
  return true;
}

void start_forked_process() {
  forget_announced_code();
  if (introduce_process()) start_thread();
}

// The files that a program starts with are announced at once, so that the recorder has them before they can be deleted.
int survey_image(dl_phdr_info* image, size_t /*size*/, void* /*unused*/) {
  for (const Elf64_Phdr& load : std::span(image->dlpi_phdr, image->dlpi_phnum)) {
    if (load.p_type != PT_LOAD || (load.p_flags & PF_X) == 0) continue;
    const local::LoadedRange code = {image->dlpi_addr + load.p_vaddr, image->dlpi_addr + load.p_vaddr + load.p_memsz};
    if (code.contains(reinterpret_cast<uint64_t>(survey_image))) {
      own_code = code;
    } else {
      announce_code_of({&code.start, 1});
    }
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
  dl_iterate_phdr(survey_image, nullptr);
  pthread_atfork(nullptr, nullptr, start_forked_process);
  take_timer_signal(handle_tick);
  start_thread();
}

}  // namespace

[[gnu::constructor]] void start_process() {
  constinit static std::atomic<bool> has_started = false;
  if (has_started.exchange(true)) return;
  const int error = errno;
  // Remembering takes an mmap in each thread's first sample, for which busy threads would queue with their lanes held.
  unspool_set_caching(UNSPOOL_CACHE_RULES);
  join_recording();
  errno = error;
}

void start_thread() {
  Ring* ring = open_ring();
  if (ring == nullptr) return;
  pthread_setspecific(thread_end_key, &this_thread);
  this_thread.timer = start_thread_timer(ring->period_ns);
  if (this_thread.timer >= 0) {
    this_thread.timer_owner = own_tid();
  } else {
    ++ring->threads_without_timer;
  }
}

}  // namespace unspool::sampler

// AddressSanitizer ends a program that has any library preloaded before its own, unless it is told not to.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {  // NOLINT: its name is given
  return "verify_asan_link_order=0";
}
