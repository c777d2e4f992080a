#include "preload/process.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include <array>
#include <cstdlib>
#include <span>

#include "library/system.h"
#include "preload/child_environment.h"
#include "preload/fault_handler.h"
#include "preload/mapping_records.h"
#include "preload/python_frames.h"
#include "preload/ring_writer.h"
#include "preload/seccomp.h"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __msan_init();

namespace unspool::preload {

constinit library::LoadedRange own_code;

namespace {

using library::address_of;
using library::LoadedRange;
using library::system_call;

using ThreadName = std::array<char, 16>;

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadName reported_name = {};
using Handler = void();
constinit Handler* start_child = nullptr;

bool report_name(RecordKind kind) {
  ThreadName name = {};
  system_call(SYS_prctl, PR_GET_NAME, address_of(name.data()));
  if (kind == RecordKind::named && name == reported_name && name[0] != '\0') return true;
  if (!write_text(kind, name.data())) return false;
  reported_name = name;
  return true;
}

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
  learn_process();
  report_name(RecordKind::started);
  return true;
}

void expect_fork() {
  if (Ring* ring = open_ring()) ++ring->forks_under_way;
}

void finish_fork() {
  Ring* ring = open_ring();
  forget_sampler_work();
  start_child();
  if (ring != nullptr) --ring->forks_under_way;
}

template <class Visit>
void for_each_code_segment(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* image, size_t /*size*/, void* data) {
        for (const Elf64_Phdr& load : std::span(image->dlpi_phdr, image->dlpi_phnum)) {
          const uint64_t start = image->dlpi_addr + load.p_vaddr;
          if (load.p_type == PT_LOAD && (load.p_flags & PF_X) != 0)
            (*static_cast<Visit*>(data))(LoadedRange{start, start + load.p_memsz});
        }
        return 0;
      },
      &visit);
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

// Before glibc 2.34, libpthread takes our place as the first to start. But each library calls this function, if there
// is one, before its constructors. Until libc has started there is no environment.
[[gnu::visibility("default")]] void before_library_starts() asm("__gmon_start__");
void before_library_starts() {
  if (environ == nullptr) return;
  prepare_libc(0, nullptr, environ);
  start_process();
}

bool join_recording(void (*in_child)()) {
  const char* address = std::getenv(this_preload.variable);
  if (address == nullptr) return false;
  remember_recording(address);
  attach_ring(address);
  if (!introduce_process()) return false;
  own_code = find_code(reinterpret_cast<const void*>(find_code));
  // The files that a program starts with are recorded at once, so that the recorder has them before they are deleted.
  for_each_code_segment([](const LoadedRange& code) { record_mappings_of({&code.start, 1}); });
  find_python();
  start_child = in_child;
  pthread_atfork(expect_fork, nullptr, finish_fork);
  return true;
}

bool rejoin_after_fork() {
  forget_recorded_mappings();
  const bool is_recorded = introduce_process();
  watch_faults_after_fork(is_recorded);
  return is_recorded;
}

LoadedRange find_code(const void* address) {
  LoadedRange found;
  for_each_code_segment([&](const LoadedRange& code) {
    if (code.contains(address_of(address))) found = code;
  });
  return found;
}

bool report_thread_name() { return report_name(RecordKind::named); }

uint8_t add_frames(const void* context, Frames& frames) {
  return static_cast<uint8_t>(unspool_walk(context, add_frame, &frames));
}

}  // namespace unspool::preload

// AddressSanitizer ends a program that has any library preloaded before its own, unless it is told not to.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {  // NOLINT: its name is given
  return "verify_asan_link_order=0";
}
