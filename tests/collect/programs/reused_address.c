// Runs one piece of generated code under three names in turn, which it lists in a jitdump or a perf map.

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
static const uint8_t count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};  // dec rdi; jnz; ret
#else
static const uint32_t count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};  // subs x0, x0, 1; b.ne; ret
#endif

static uint64_t now_ns(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static int start_jitdump(void) {
  char name[32];
  (void)snprintf(name, sizeof name, "jit-%d.dump", getpid());
  const int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
  const uint32_t header[10] = {0x4a695444, 1, sizeof header};
  const int is_whole = write(file, header, sizeof header) == sizeof header;
  return is_whole && mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) != MAP_FAILED ? file : -1;
}

static int start_perf_map(void) {
  char name[32];
  (void)snprintf(name, sizeof name, "/tmp/perf-%d.map", getpid());
  return open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
}

static int add_to_jitdump(int file, uintptr_t code, uint64_t index, const char* name) {
  struct {
    uint64_t words[7];
    char name[16];
  } load = {{(uint64_t)sizeof load << 32, now_ns(CLOCK_MONOTONIC), 0, code, code, sizeof count_down, index}, ""};
  (void)snprintf(load.name, sizeof load.name, "%s", name);
  return write(file, &load, sizeof load) == sizeof load;
}

int main(int argc, char** argv) {
  const int has_dump = argc > 1 && strcmp(argv[1], "dump") == 0;
  const int file = has_dump ? start_jitdump() : start_perf_map();
  char* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (file < 0 || code == MAP_FAILED) return 1;
  memcpy(code, count_down, sizeof count_down);
  __builtin___clear_cache(code, code + sizeof count_down);

  const char* const names[] = {"jit_first", "jit_second", "jit_third"};
  for (int i = 0; i < 3; ++i) {
    if (has_dump ? !add_to_jitdump(file, (uintptr_t)code, i, names[i])
                 : dprintf(file, "%p %zx %s\n", code, sizeof count_down, names[i]) < 0)
      return 1;
    const uint64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + (i == 1 ? 400 : 200) * 1000000ULL;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) ((void (*)(long))code)(1000000);
  }
  printf("%d\n", getpid());
}
