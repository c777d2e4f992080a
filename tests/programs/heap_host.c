/* A C program that loads C++ plugins one after another, which then get the same addresses. */

#include <dlfcn.h>
#include <stddef.h>

int main(int count, char** paths) {
  for (int i = 1; i < count; ++i) {
    void* plugin = dlopen(paths[i], RTLD_NOW | RTLD_LOCAL);
    int (*run)(void) = plugin != NULL ? (int (*)(void))dlsym(plugin, "run") : NULL;
    if (run == NULL || run() != 0 || dlclose(plugin) != 0) return 1;
  }
  return 0;
}
