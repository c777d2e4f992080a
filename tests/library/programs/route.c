#include "route.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "require.h"

const char programs_folder[] = PROGRAMS_FOLDER;

static _Thread_local const struct hop* volatile after_signal;

static void go_on(int number) {
  (void)number;
  follow(after_signal);
}

int hop_signal(const struct hop* self) {
  const struct sigaction action = {.sa_handler = go_on, .sa_flags = SA_NODEFER | SA_ONSTACK};
  after_signal = self + 1;
  return sigaction(SIGUSR1, &action, NULL) + raise(SIGUSR1);
}

enum { page_size = 4096 };

hop_function* generate_hop_at(void* address) {
  static const char code[] = GENERATED_HOP;
  const size_t offset = (uintptr_t)address % page_size;
  char* const wanted = address != NULL ? (char*)address - offset : NULL;
  char* const page = mmap(wanted, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(page != MAP_FAILED && (address == NULL || page == wanted));
  memcpy(page + offset, code, sizeof code);
  REQUIRE(mprotect(page, page_size, PROT_READ | PROT_EXEC) == 0);
  __builtin___clear_cache(page, page + page_size);
  return (hop_function*)(page + offset);
}

hop_function* generate_hop(void) { return generate_hop_at(NULL); }

void free_generated_hop(hop_function* generated) {
  REQUIRE(munmap((char*)generated - (uintptr_t)generated % page_size, page_size) == 0);
}

hop_function* const* load_hops(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  REQUIRE(library != NULL);
  return (hop_function* const*)dlsym(library, "library_hops");
}

uint64_t next_random(uint64_t* state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
  bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
  return bits ^ bits >> 32;
}

static void add_compiled(struct hop_menu* menu, hop_function* const* hops) {
  for (unsigned kind = 0; kind < hop_huge; ++kind) menu->hops[menu->count++] = hops[kind];
}

void add_sound_hops(struct hop_menu* menu) {
  add_compiled(menu, lean_hops);
  add_compiled(menu, framed_hops);
  add_compiled(menu, load_hops(HOPS_LIBRARY));
  menu->hops[menu->count++] = hop_by_register;
  menu->hops[menu->count++] = hop_by_expression;
  menu->hops[menu->count++] = hop_signal;
}

void add_awkward_hops(struct hop_menu* menu) {
  add_compiled(menu, unindexed_hops);
  menu->hops[menu->count++] = load_hops(BARE_HOPS_LIBRARY)[hop_plain];
  menu->hops[menu->count++] = load_hops(BARE_HOPS_LIBRARY)[hop_realigned];
  menu->hops[menu->count++] = hop_without_table;
  menu->hops[menu->count++] = hop_with_wrong_table;
  menu->hops[menu->count++] = generate_hop();
}

void add_sframe_hops(struct hop_menu* menu) {
  if (!has_sframe) return;
  hop_function* const* hops = load_hops(SFRAME_HOPS_LIBRARY);
  for (unsigned i = 0; i < hop_huge; ++i) menu->hops[menu->count++] = hops[i];
}

void choose_route(const struct hop_menu* menu, uint64_t* random, struct hop* route, unsigned depth,
                  hop_function* last) {
  for (unsigned i = 0; i < depth; ++i) {
    route[i].call = menu->hops[next_random(random) % menu->count];
    route[i].argument = next_random(random);
  }
  route[depth] = (struct hop){last, 0};
}
