// Gets the signal of a fault at an address that is valid by the time a handler returns.

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
  siginfo_t fault = {.si_signo = SIGSEGV, .si_code = SEGV_MAPERR};
  fault.si_addr = &fault;
  return (int)syscall(SYS_rt_tgsigqueueinfo, getpid(), getpid(), SIGSEGV, &fault);
}
