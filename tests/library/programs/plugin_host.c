/* A C program, so that libgcc is only ever loaded privately: by pthread_exit(), and with the plugin that is named. */

#include <dlfcn.h>
#include <pthread.h>

#include "require.h"

static void* leave(void* result) { pthread_exit(result); }

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  for (int round = 0; round < 3; ++round) {
    void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    REQUIRE(plugin != NULL);
    printf("%d\n", ((int (*)(int))dlsym(plugin, "catch_number"))(7));
    dlclose(plugin);
  }
  pthread_t thread;
  void* result = NULL;
  REQUIRE(pthread_create(&thread, NULL, leave, "exited") == 0 && pthread_join(thread, &result) == 0);
  puts(result);
}
