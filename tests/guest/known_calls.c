// Calls a function of its own and one of a library that it loads: at first, after a fork, and after an exec.
// judge_kernels.py lists the calls.

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

FRAME void traced(void) {
  for (int count = 0; count < 1000; ++count) __asm__ volatile("");
  usleep(20000);
}

FRAME void idle(void) {}

FRAME void call_both(int times) {
  for (int count = 0; count < times; ++count) traced();
  void* library = dlopen("/programs/libplugin.so", RTLD_NOW);
  if (library == NULL) exit(1);
  void (*plugin)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "first_plugin");
  for (int count = 0; count < times; ++count) plugin(idle);
}

FRAME void at_first(void) { call_both(3); }

FRAME void after_fork(void) { call_both(5); }

FRAME void after_exec(void) { call_both(7); }

int main(int argc, char** argv) {
  if (argc > 1) {
    after_exec();
    return 0;
  }
  at_first();
  if (fork() == 0) {
    after_fork();
    return 0;
  }
  int status = 0;
  if (wait(&status) < 0 || status != 0) return 1;
  execl(argv[0], argv[0], "again", NULL);
  return 1;
}
