/* A preload that takes a backtrace at every malloc, calloc and realloc, as a heap profiler does.
 *
 * UNWINDER is unspool, libunwind, glibc, or nothing for the cost of the clock alone. With `all`, the three walk each
 * stack and their frames are compared. Each process appends a line to the file RESULTS: its walks, their frames, their
 * nanoseconds, and the walks that disagreed. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unspool/unspool.h>

#include "clock.h"

void* __libc_malloc(size_t size);                // NOLINT(*-reserved-identifier, cert-dcl*)
void* __libc_calloc(size_t nmemb, size_t size);  // NOLINT(*-reserved-identifier, cert-dcl*)
void* __libc_realloc(void* ptr, size_t size);    // NOLINT(*-reserved-identifier, cert-dcl*)

typedef int Backtrace(void** pcs, int max);

enum { max_frames = 128 };

static Backtrace* unwinders[3];
static int unwinder_count;
static uint64_t walks, frames, elapsed, disagreements, first_tick, first_nanosecond;

/* Only the main thread walks, and not from within an unwinder's own allocations. */
static __thread __attribute__((tls_model("initial-exec"))) bool may_walk;

static int nothing(void** pcs __attribute__((unused)), int max __attribute__((unused))) { return 0; }

static Backtrace* find(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (handle == NULL) {
    (void)fprintf(stderr, "at_malloc: %s\n", dlerror());
    _Exit(2);
  }
  return (Backtrace*)dlsym(handle, name);
}

static bool is_chosen(const char* name) {
  const char* chosen = getenv("UNWINDER");
  return chosen != NULL && (strcmp(chosen, name) == 0 || strcmp(chosen, "all") == 0);
}

__attribute__((constructor)) static void start(void) {
  if (is_chosen("unspool")) unwinders[unwinder_count++] = unspool_backtrace;
  if (is_chosen("libunwind")) unwinders[unwinder_count++] = find("libunwind.so.8", "unw_backtrace");
  if (is_chosen("glibc")) unwinders[unwinder_count++] = find("libc.so.6", "backtrace");
  if (unwinder_count == 0) unwinders[unwinder_count++] = nothing;
  first_nanosecond = nanoseconds();
  first_tick = ticks();
  may_walk = true;
}

__attribute__((destructor)) static void finish(void) {
  may_walk = false;
  const double scale = (double)(nanoseconds() - first_nanosecond) / (double)(ticks() - first_tick);
  const char* path = getenv("RESULTS");
  FILE* results = path != NULL ? fopen(path, "a") : NULL;
  if (results == NULL) _Exit(2);
  (void)fprintf(results, "%lu %lu %.0f %lu\n", walks, frames, (double)elapsed * scale, disagreements);
  (void)fclose(results);
}

__attribute__((noinline)) static void walk(void) {
  static void* pcs[3][max_frames];
  if (!may_walk) return;
  may_walk = false;
  int counts[3] = {0};
  bool agree = true;
  for (int i = 0; i < unwinder_count; ++i) {
    const uint64_t start = ticks();
    counts[i] = unwinders[i](pcs[i], max_frames);
    elapsed += ticks() - start;
    /* The first address is in this loop, which the compiler may unroll. */
    agree &= counts[i] == counts[0];
    for (int depth = 1; depth < counts[0] && i > 0; ++depth) agree &= pcs[i][depth] == pcs[0][depth];
  }
  ++walks;
  frames += counts[0];
  disagreements += !agree;
  may_walk = true;
}

void* malloc(size_t size) {
  walk();
  return __libc_malloc(size);
}

void* calloc(size_t nmemb, size_t size) {
  walk();
  return __libc_calloc(nmemb, size);
}

void* realloc(void* ptr, size_t size) {
  walk();
  return __libc_realloc(ptr, size);
}
