#include <setjmp.h>
#include <signal.h>

static volatile sig_atomic_t caught;

static void on_signal(int number) { caught = number; }

int main(void) {
  sigjmp_buf unused;
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  if (sigsetjmp(unused, 0) != 0) return 1;
  raise(SIGUSR1);
  return caught != SIGUSR1;
}
