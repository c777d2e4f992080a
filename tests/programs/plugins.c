// plugins FIRST.so SECOND.so: main > visit_first > first_plugin > spin, then the same for the second, which is loaded
// where the first was. Prints the address of each plugin's function.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

typedef void Plugin(void (*work)(void));

FRAME void visit_first(Plugin* plugin) {
  while (keep_going()) plugin(spin);
}

FRAME void visit_second(Plugin* plugin) {
  while (keep_going()) plugin(spin);
}

static Plugin* find_plugin(void* library, const char* name) {
  void* address = library ? dlsym(library, name) : NULL;
  if (!address) abort();
  dprintf(1, "%p\n", address);
  return (Plugin*)address;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  void* library = dlopen(argv[1], RTLD_NOW);
  visit_first(find_plugin(library, "first_plugin"));
  dlclose(library);
  library = dlopen(argv[2], RTLD_NOW);
  visit_second(find_plugin(library, "second_plugin"));
  return dlclose(library);
}
