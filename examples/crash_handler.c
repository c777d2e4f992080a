/* Reports a crash with a named stack, also when the stack has overflowed or is damaged.
 *
 *   cc -o crash_handler crash_handler.c $(pkg-config --cflags --libs unspool)
 *   ./crash_handler [overflow]
 */

#include <string.h>
#include <unistd.h>
#include <unspool/unspool.h>

static int (*volatile next_step)(void);

__attribute__((noinline)) static int take_step(void) { return next_step() + 1; }

int main(int argc, char** argv) {
  unspool_install_crash_handler(STDERR_FILENO);
  if (argc > 1 && strcmp(argv[1], "overflow") == 0) next_step = take_step;
  return take_step() + 1;
}
