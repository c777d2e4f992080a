// Linked into a static program that runs under qemu-user, where there are no perf events. At each tick of a timer it
// writes what that architecture's kernel would, as a pipe-form perf.data on standard output. RECORD=chains gives call
// chains and the link register, as `perf record -g` does; otherwise it gives all registers and a stack dump.

#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

// A context's registers are in the order of perf's.
#if defined(__aarch64__)
enum {
  register_count = 33,
  link_register = 30,
  fp_register = 29,
  sp_register = 31,
  pc_register = 32,
  record_below_fp = 0
};
#define ARCHITECTURE "aarch64"
#define REGISTERS(context) ((const uint64_t*)(context)->uc_mcontext.regs)
#else
enum { register_count = 32, link_register = 1, fp_register = 8, sp_register = 2, pc_register = 0, record_below_fp = 2 };
#define ARCHITECTURE "riscv64"
#define REGISTERS(context) ((const uint64_t*)&(context)->uc_mcontext)
#endif

extern const char __executable_start, edata;  // NOLINT(bugprone-reserved-identifier): the linker's names

static const uint64_t thread = 100 | (uint64_t)100 << 32;
static uint64_t words[1024];
static size_t size = 1;
static int gives_chains;

static void put(uint64_t word) { words[size++] = word; }

static void put_bytes(const void* bytes, size_t count) {
  words[size + count / 8] = 0;
  memcpy(words + size, bytes, count);
  size += (count + 7) / 8;
}

static void put_text(const char* text) { put_bytes(text, strlen(text) + 1); }

static void finish_record(uint32_t type, uint16_t misc) {
  words[0] = type | (uint64_t)misc << 32 | (uint64_t)size * 8 << 48;
  if (write(STDOUT_FILENO, words, size * 8) < 0) abort();
  size = 1;
}

static void put_chain(const uint64_t* registers, uint64_t stack_top) {
  const size_t count = size++;
  put(PERF_CONTEXT_USER);
  put(registers[pc_register]);
  const uint64_t sp = registers[sp_register];
  for (uint64_t fp = registers[fp_register]; fp >= sp && fp < stack_top && fp % 8 == 0 && size < 100;) {
    const uint64_t* record = (const uint64_t*)fp - record_below_fp;  // NOLINT(performance-no-int-to-ptr)
    // On RISC-V a leaf's record has the caller's fp where the return address belongs.
    const int is_short = record_below_fp != 0 && size == count + 3 && record[1] >= sp && record[1] < stack_top;
    put(is_short ? registers[link_register] : record[1]);
    fp = record[is_short ? 1 : 0];
  }
  words[count] = size - count - 1;
}

static void take_sample(int signal, siginfo_t* information, void* context) {
  (void)signal;
  (void)information;
  const uint64_t* registers = REGISTERS((ucontext_t*)context);
  const uint64_t stack_top = getauxval(AT_RANDOM) & ~7UL;
  put(registers[pc_register]);
  put(thread);
  if (gives_chains) put_chain(registers, stack_top);
  put(PERF_SAMPLE_REGS_ABI_64);
  if (gives_chains) {
    put(registers[link_register]);
  } else {
    const uint64_t used = stack_top - registers[sp_register];
    const uint64_t dumped = used < 4096 ? used : 4096;
    put_bytes(registers, (size_t)8 * register_count);
    put(dumped);
    put_bytes((const void*)registers[sp_register], dumped);  // NOLINT(performance-no-int-to-ptr)
    put(dumped);
  }
  finish_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
}

static void describe_recording(const char* program) {
  enum { record_attributes = 64, record_feature = 80, feature_architecture = 6 };
  const struct perf_event_attr attributes = {
      .type = PERF_TYPE_SOFTWARE,
      .size = sizeof attributes,
      .sample_period = 1,
      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER |
                     (gives_chains ? PERF_SAMPLE_CALLCHAIN : PERF_SAMPLE_STACK_USER),
      .sample_regs_user = gives_chains ? 1UL << link_register : (1UL << register_count) - 1};
  if (write(STDOUT_FILENO, "PERFILE2\x10\0\0\0\0\0\0", 16) < 0) abort();
  put_bytes(&attributes, sizeof attributes);
  finish_record(record_attributes, 0);
  put(feature_architecture);
  put_bytes("\x0c\0\0\0" ARCHITECTURE "\0\0\0\0", 16);
  finish_record(record_feature, 0);
  put(thread);
  put_text("tiny");
  finish_record(PERF_RECORD_COMM, 0);
  put(thread);
  put((uint64_t)&__executable_start);
  put(&edata - &__executable_start);
  put(0);
  put_text(program);
  finish_record(PERF_RECORD_MMAP, PERF_RECORD_MISC_USER);
}

__attribute__((constructor)) static void start_recording(int argc, char** argv) {
  (void)argc;
  gives_chains = getenv("RECORD") != NULL;
  describe_recording(argv[0]);
  const struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(SIGALRM, &action, NULL);
  timer_t timer;
  const struct itimerspec often = {{0, 500000}, {0, 500000}};
  if (timer_create(CLOCK_MONOTONIC, NULL, &timer) != 0 || timer_settime(timer, 0, &often, NULL) != 0) abort();
}
