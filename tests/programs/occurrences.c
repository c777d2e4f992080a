/* Known numbers of page faults and system calls, from two functions in turn. Usage: occurrences ROUNDS */

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

enum { page_size = 4096 };

static inline __attribute__((always_inline)) void occur(size_t times) {
  char* pages = mmap(NULL, times * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t i = 0; i < times; ++i) ((volatile char*)pages)[i * page_size] = 1;
  munmap(pages, times * page_size);
  for (size_t i = 0; i < times / 25; ++i) syscall(SYS_getppid);
}

FRAME void seldom(void) { occur(25); }
FRAME void often(void) { occur(75); }

int main(int count, char** arguments) {
  for (long rounds = count > 1 ? strtol(arguments[1], NULL, 10) : 0; rounds > 0; --rounds) {
    seldom();
    often();
  }
  return 0;
}
