// Gives blocks of malloc() to those functions of the allocator's own that it has.

#include <dlfcn.h>
#include <stdlib.h>

#include "burn.h"

enum { size = 1000 };

FRAME void hand_over(void) {
  const char* frees[] = {"free", "mi_free", "mi_free_size", "tc_free", "tc_free_sized", "tc_delete"};
  for (size_t i = 0; i < sizeof frees / sizeof *frees; ++i) {
    void (*release)(void*, size_t) = dlsym(RTLD_DEFAULT, frees[i]);
    if (release != NULL) release(malloc(size + 200 * i), size + 200 * i);
  }
  const char* resizes[] = {"mi_realloc", "mi_reallocf", "mi_recalloc", "tc_realloc"};
  for (size_t i = 0; i < sizeof resizes / sizeof *resizes; ++i) {
    void* (*resize)(void*, size_t, size_t) = dlsym(RTLD_DEFAULT, resizes[i]);
    if (resize != NULL) free(resize(malloc(size * (i + 4)), 100 * size, 1));
  }
}

int main(void) { hand_over(); }
