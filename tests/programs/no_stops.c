// Preloaded into the tool, this keeps threads from stopping for it, as if their cgroup were throttled.

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

long ptrace_without_stops(int request, pid_t tid, void* address, void* data) __asm__("ptrace");
long ptrace_without_stops(int request, pid_t tid, void* address, void* data) {
  return request == PTRACE_INTERRUPT ? 0 : syscall(SYS_ptrace, request, tid, address, data);
}
