// Makes most of its page faults in a short time, and a few over a long one.

#include <stddef.h>
#include <sys/mman.h>

static volatile char* page;

__attribute__((noinline)) static void dense(void) {
  for (int i = 0; i < 20000; ++i) {
    page[0] = 1;
    madvise((void*)page, 4096, MADV_DONTNEED);
  }
}

__attribute__((noinline)) static void sparse(void) {
  for (int i = 0; i < 400; ++i) {
    for (int j = 0; j < 300000; ++j) page[0] = 1;
    madvise((void*)page, 4096, MADV_DONTNEED);
  }
}

int main(void) {
  page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sparse();
  dense();
}
