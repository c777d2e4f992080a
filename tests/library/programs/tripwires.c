/* It takes the place of libc's functions, so it keeps clear of the headers that declare them. */

#include "tripwires.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static _Thread_local volatile int armed;

void arm_tripwires(void) { ++armed; }
void disarm_tripwires(void) { --armed; }

static void trip(const char* name) {
  if (armed == 0) return;
  armed = 0;
  dprintf(2, "a walk called %s\n", name);
  _exit(3);
}

#define ALLOCATOR(result, name, parameters, arguments) \
  result __libc_##name parameters;                     \
  result name parameters {                             \
    trip(#name);                                       \
    return __libc_##name arguments;                    \
  }

ALLOCATOR(void*, malloc, (size_t size), (size))
ALLOCATOR(void*, calloc, (size_t count, size_t size), (count, size))
ALLOCATOR(void*, realloc, (void* memory, size_t size), (memory, size))
ALLOCATOR(void*, memalign, (size_t alignment, size_t size), (alignment, size))

#define LOCKER(name, parameters, arguments)                              \
  int name parameters {                                                  \
    static __typeof__(name)* _Atomic real;                               \
    trip(#name);                                                         \
    if (real == NULL) real = (__typeof__(name)*)dlsym(RTLD_NEXT, #name); \
    return real arguments;                                               \
  }

LOCKER(dl_iterate_phdr, (void* callback, void* data), (callback, data))
LOCKER(pthread_mutex_lock, (void* mutex), (mutex))
LOCKER(pthread_rwlock_rdlock, (void* lock), (lock))
LOCKER(pthread_once, (void* once, void* function), (once, function))
