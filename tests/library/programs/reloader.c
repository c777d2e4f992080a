/* Loads each twin library that it is given in turn, and checks the size of its frame: reloader TWIN... */

#include <dlfcn.h>
#include <string.h>
#include <unspool/unspool.h>

#include "require.h"
#include "route.h"

static int keep_sp(const unspool_frame* frame, void* next) {
  *(*(uintptr_t**)next)++ = (uintptr_t)frame->sp;
  return 0;
}

static int measure_callers_frame(const struct hop* self) {
  (void)self;
  uintptr_t sps[32] = {0};
  uintptr_t* next = sps;
  REQUIRE(unspool_walk(NULL, keep_sp, (void*)&next) == UNSPOOL_END_COMPLETE);
  return (int)(sps[2] - sps[1]);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_NOW);
    REQUIRE(library != NULL);
    const struct hop route[] = {{(hop_function*)dlsym(library, "twin_hop"), 0}, {measure_callers_frame, 0}};
    REQUIRE(follow(route) == (strstr(argv[i], "twin_24") != NULL ? 32 : 64));
    dlclose(library);
  }
  puts("right");
}
