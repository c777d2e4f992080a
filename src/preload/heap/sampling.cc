#include "preload/heap/sampling.h"

#include <dlfcn.h>
#include <elf.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <unspool/unspool.h>

#include "library/system.h"
#include "library/wrapped.h"
#include "preload/fault_handler.h"
#include "preload/heap/allocator_wrappers.h"
#include "preload/heap/call_writer.h"
#include "preload/heap/exponential.h"
#include "preload/process.h"
#include "preload/ring_writer.h"
#include "preload/seccomp.h"

namespace unspool::preload {

[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t bytes_until_sample = 0;
constinit SampledBlocks sampled_blocks;
constinit library::LoadedRange allocators_code;
constinit const Preload this_preload = heap_sampler;

namespace {

using library::address_of;
using library::Wrapped;

constinit bool takes_every_call = false;
constinit uint64_t sampling_interval = 0;  // until the recording begins, and for every call
[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t random_state = 0;

constinit Wrapped<int(void*)> next_dlclose("dlclose");
constinit Wrapped<void(int)> next_exit("_exit");
constinit Wrapped<long(long, long, long, long, long, long, long)> next_syscall("syscall");

// The block has used up the thread's count, unless the thread had none yet.
bool is_sampled(uint64_t size) {
  if (sampling_interval == 0) return false;
  const bool is_first = random_state == 0;
  if (is_first) random_state = mix(monotonic_ns() ^ uint64_t{own_tid()} << 40, library::golden_ratio) | 1;
  const bool is_taken = !is_first || draw_exponential(random_state, sampling_interval) < size + sampled_overhead;
  bytes_until_sample = draw_exponential(random_state, sampling_interval) + 1;
  return is_taken;
}

// Children must not repeat their parent's draws.
void start_forked_process() {
  bytes_until_sample = random_state = 0;
  begin_forked_program();
}

// A program that takes the address of malloc() has a symbol for it too, which is undefined.
bool has_own_malloc() {
  void* const first = dlsym(RTLD_DEFAULT, "malloc");
  Dl_info ignored = {};
  void* symbol = nullptr;
  return !own_code.contains(address_of(first)) && dladdr1(first, &ignored, &symbol, RTLD_DL_SYMENT) != 0 &&
         symbol != nullptr && static_cast<const Elf64_Sym*>(symbol)->st_shndx != SHN_UNDEF;
}

[[gnu::destructor]] void before_exit() { write_call(HeapCall::alive); }

}  // namespace

[[gnu::constructor]] void start_process() {
  constinit static std::atomic<bool> has_started = false;
  if (has_started.exchange(true)) return;
  const int error = errno;
  next_exit.find();
  next_syscall.find();
  const library::LoadedRange code = find_code(library::find_next_definition("malloc"));
  if (!code.contains(reinterpret_cast<uint64_t>(gnu_get_libc_version))) allocators_code = code;
  find_allocator_functions();
  Ring* ring = join_recording(start_forked_process) ? open_ring() : nullptr;
  if (ring != nullptr && begin_heap_recording(has_own_malloc())) {
    sampling_interval = HeapRing::of(*ring).sampling_interval;
    takes_every_call = sampling_interval == 0;
    if (takes_every_call) sampled_blocks.insert_all();
    pthread_atfork(expect_forked_program, end_fork_in_parent, nullptr);
    watch_faults(/*has_signal_stacks=*/false);
    // Samples are too far apart for predictions to stay in the processor's caches.
    if (!takes_every_call) unspool_set_caching(UNSPOOL_CACHE_RULES);
  }
  errno = error;
}

void before_exec() { before_exit(); }
void after_failed_exec() {}
void before_filter() { write_call(HeapCall::leave); }

bool is_within_allocator(const void* caller) {
  return allocators_code.contains(address_of(caller)) || own_code.contains(address_of(caller));
}

void sample_allocation(const void* block, uint64_t size, const void* caller) {
  if (!(takes_every_call || is_sampled(size)) || block == nullptr || is_within_allocator(caller)) return;
  if (!takes_every_call) sampled_blocks.insert(address_of(block));
  write_call_with_stack(HeapCall::allocate, address_of(block), size);
}

bool sample_release(const void* block, HeapCall call) {
  if (block == nullptr || !(takes_every_call || sampled_blocks.erase(address_of(block)))) return false;
  write_call(call, address_of(block));
  return true;
}

void note_failed_resize(const void* block) {
  if (!takes_every_call) sampled_blocks.insert(address_of(block));
  write_call(HeapCall::resize_failed, address_of(block));
}

// Each has its symbol from a label, so that it does not clash with libc's declaration.
#pragma GCC visibility push(default)
int wrap_dlclose(void* library) asm("dlclose");
int wrap_dlclose(void* library) {
  const int result = next_dlclose.find()(library);
  forget_known_stacks();
  return result;
}

// Some calls return twice, or on another stack, so it must end in a jump.
long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) asm("syscall");
long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  prepare_for_system_call(number, a, b, c);
  return next_syscall.find()(number, a, b, c, d, e, f);
}

void wrap_exit(int status) asm("_exit");
void wrap_exit(int status) {
  before_exit();
  next_exit.find()(status);
}
#pragma GCC visibility pop

}  // namespace unspool::preload
