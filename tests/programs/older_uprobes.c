// Preloaded into the tool, this refuses links of multiple uprobes, as kernels before 6.6 do.

#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { multiple_uprobes = 48 };  // BPF_TRACE_UPROBE_MULTI

__attribute__((constructor)) static void spare_the_traced_program(void) { unsetenv("LD_PRELOAD"); }

long refusing_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long refusing_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_bpf && (int)a == BPF_LINK_CREATE &&
      ((const union bpf_attr*)b)->link_create.attach_type == multiple_uprobes) {
    errno = EINVAL;
    return -1;
  }
  static long (*_Atomic next)(long, ...);
  if (next == NULL) next = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
  return next(number, a, b, c, d, e, f);
}
