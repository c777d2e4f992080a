/* Seeded trials of walks over damaged stacks or tables, each in a process of its own.
 *
 *   damage stacks|tables|sframe unspool|glibc COUNT [FIRST_SEED]
 *
 * It prints the totals, names each seed that crashed or hung on standard error, and exits with 1 if there was one. */

#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "painted_walk.h"
#include "require.h"
#include "route.h"

enum { page = 4096, stack_size = 64 * page, most_hops = 24, sframe_segment = 0x6474e554 };

struct span {
  uintptr_t start;
  uintptr_t size;
};

static struct span code[16], tables[16], sframe;
static unsigned module_count;
static char* arena; /* a guard page, a stack, a guard page, a hole and a guard page */
static volatile uintptr_t signal_trampoline;
static bool damages_tables, damages_sframe, uses_glibc;
static uint64_t random_state;
static uintptr_t route_top;
static struct totals {
  unsigned cut_short, stack_bytes;
}* totals; /* shared with the trials */

static uint64_t below(uint64_t limit) { return next_random(&random_state) % limit; }
static uintptr_t within(struct span span) { return span.start + below(span.size); }
static bool is_in(struct span span, uintptr_t address) { return address - span.start < span.size; }

static int note_module(struct dl_phdr_info* module, size_t size, void* data) {
  (void)size, (void)data;
  if (strstr(module->dlpi_name, "vdso") != NULL || strstr(module->dlpi_name, "libgcc") != NULL) return 0;
  struct span text = {0, 0}, loads[8];
  unsigned load_count = 0;
  for (const Elf64_Phdr* segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; ++segment) {
    const struct span span = {module->dlpi_addr + segment->p_vaddr, segment->p_filesz};
    if (segment->p_type == PT_LOAD && load_count < 8) loads[load_count++] = span;
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) != 0) text = span;
    if (segment->p_type == sframe_segment && strcmp(module->dlpi_name, SFRAME_HOPS_LIBRARY) == 0) sframe = span;
    if (segment->p_type != PT_GNU_EH_FRAME) continue;
    /* .eh_frame follows .eh_frame_hdr, to about the end of their segment. */
    const struct span* load = loads;
    while (!is_in(*load, span.start)) ++load;
    code[module_count] = text;
    tables[module_count++] = (struct span){span.start, load->start + load->size - span.start};
  }
  return 0;
}

static uintptr_t wild_word(struct span stack) {
  switch (below(12)) {
    case 0: return 0;
    case 1: return below(2 * page) - page;
    case 2: return next_random(&random_state);
    case 3: return next_random(&random_state) >> 17;
    case 4: return (uintptr_t)arena + below(page + 64);
    case 5: return (uintptr_t)arena + page + stack_size - 64 + below(3 * page);
    case 6: return within(code[below(module_count)]);
    case 7: return signal_trampoline;
    case 8: return within(stack);
    case 9: return within(stack) & ~7UL;
    case 10: return (stack.start - below(16 << 20)) & ~7UL;
    default: return *(uintptr_t*)(within(stack) & ~7UL);
  }
}

/* What may be a saved frame pointer or a return address. */
static bool is_link(struct span stack, uintptr_t word) {
  bool found = is_in(stack, word);
  for (unsigned i = 0; i < module_count; ++i) found |= is_in(code[i], word);
  return found;
}

static void damage_stack(struct span stack) {
  for (uint64_t left = 1 + below(8); left > 0; --left) {
    uintptr_t* word = (uintptr_t*)(within(stack) & ~7UL);
    const uint64_t kind = below(4);
    while (kind != 0 && is_in(stack, (uintptr_t)(word + 1)) && !is_link(stack, *word)) ++word;
    const uintptr_t value = kind == 1 ? *word ^ 1UL << below(48) : wild_word(stack);
    for (uint64_t run = below(8) == 0 ? 1 + below(64) : 1; run > 0 && is_in(stack, (uintptr_t)word); --run)
      *word++ = value;
  }
}

static void damage_table(struct span table) {
  const uintptr_t first_page = table.start & -(uintptr_t)page;
  const int protection = PROT_READ | PROT_WRITE | PROT_EXEC; /* tables may share their pages with code */
  REQUIRE(mprotect((void*)first_page, table.start + table.size - first_page, protection) == 0);
  for (uint64_t left = 1 + below(24); left > 0; --left) {
    uint8_t* byte = (uint8_t*)(below(32) == 0 ? table.start + below(12) : within(table));
    const uint64_t kind = below(16);
    for (uint64_t run = kind < 3 ? 1 + below(32) : 1; run > 0 && is_in(table, (uintptr_t)byte); --run, ++byte) {
      *byte = (uint8_t)(kind == 0 ? 0 : kind == 1 ? 0xff : kind < 10 ? below(256) : *byte ^ 1U << below(8));
    }
  }
}

static unspool_end walk_every_way(const ucontext_t* context) {
  struct painted_walk walk = {.end = UNSPOOL_END_COMPLETE};
  if (uses_glibc) {
    backtrace(walk.pcs, 256);
    return walk.end;
  }
  const uint64_t first = below(entry_point_count);
  for (unsigned i = 0; i < 2 * entry_point_count; ++i) {
    walk_painted((first + i) % entry_point_count, context, &walk);
    REQUIRE(walk.count >= 1 && walk.end <= UNSPOOL_END_STACK_LOOP && walk.end != UNSPOOL_END_STOPPED);
    if (walk.stack_bytes > totals->stack_bytes) totals->stack_bytes = walk.stack_bytes;
  }
  return walk.end;
}

static int damage_and_walk(const struct hop* self) {
  (void)self;
  const uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa() - 16;
  const struct span stack = {frame, route_top - frame};
  ucontext_t context;
  getcontext(&context);
  if (below(2) == 0) walk_every_way(&context);
  if (damages_sframe) {
    damage_table(sframe);
  } else if (damages_tables) {
    for (unsigned i = 0; i < module_count; ++i) {
      if (i == 0 || below(2) == 0) damage_table(tables[i]);
    }
  } else {
    for (uint64_t left = below(2) * below(12); left > 0; --left) {
      static const int favourites[] = {pc_index, sp_index, fp_index, base_index};
      registers_of(&context)[below(2) == 0 ? favourites[below(4)] : (int)below(context_size)] = wild_word(stack);
    }
    damage_stack(stack);
  }
  totals->cut_short += walk_every_way(&context) != UNSPOOL_END_COMPLETE;
  _exit(0);
}

static struct hop route[most_hops + 1];

static void* follow_route(void* unused) {
  route_top = (uintptr_t)__builtin_dwarf_cfa();
  follow(route);
  return unused;
}

static void follow_route_in_fiber(void) { follow_route(NULL); }

static void run_trial(const struct hop_menu* menu, uint64_t seed) {
  const struct itimerval processor_time = {.it_value = {.tv_sec = 2}};
  setitimer(ITIMER_PROF, &processor_time, NULL);
  random_state = seed;
  choose_route(menu, &random_state, route, 1 + (unsigned)below(most_hops), damage_and_walk);
  unspool_set_caching(below(2) == 0 ? UNSPOOL_CACHE_ALL : (unspool_caching)below(3));
  const uint64_t place = below(3);
  if (place == 0) {
    follow_route(NULL);
  } else if (place == 1) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, follow_route, NULL) == 0);
    pthread_join(thread, NULL);
  } else {
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = arena + page, .ss_size = stack_size};
    fiber.uc_link = NULL;
    makecontext(&fiber, follow_route_in_fiber, 0);
    setcontext(&fiber);
  }
  abort();
}

static void note_trampoline(int number) {
  (void)number;
  signal_trampoline = (uintptr_t)__builtin_return_address(0);  // NOLINT(bugprone-signal-handler): no call
}

static void prepare(void) {
  signal(SIGUSR2, note_trampoline);
  raise(SIGUSR2);
  void* pc;
  backtrace(&pc, 1); /* loads libgcc */
  dl_iterate_phdr(note_module, NULL);
  totals = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  arena = mmap(NULL, stack_size + 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mprotect(arena + page, stack_size, PROT_READ | PROT_WRITE) == 0);
  REQUIRE(munmap(arena + stack_size + 2 * page, page) == 0);
  prctl(PR_SET_DUMPABLE, 0);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 4 || argc == 5);
  damages_tables = strcmp(argv[1], "tables") == 0;
  damages_sframe = strcmp(argv[1], "sframe") == 0;
  uses_glibc = strcmp(argv[2], "glibc") == 0;
  const unsigned long count = strtoul(argv[3], NULL, 10), first = argc == 5 ? strtoul(argv[4], NULL, 10) : 0;
  struct hop_menu sound = {0};
  (damages_sframe ? add_sframe_hops : add_sound_hops)(&sound);
  struct hop_menu mixed = sound;
  add_awkward_hops(&mixed);
  prepare();
  unsigned crashed = 0, hung = 0;
  for (unsigned long seed = first; seed < first + count; ++seed) {
    const pid_t child = fork();
    if (child == 0) run_trial(seed % 4 == 0 ? &mixed : &sound, seed);
    int status = 0;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    if (status == 0) continue;
    ++*(WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF ? &hung : &crashed);
    dprintf(2, "seed %lu: status %#x\n", seed, status);
  }
  printf("trials %lu crashed %u hung %u cut_short %u stack_bytes %u\n", count, crashed, hung, totals->cut_short,
         totals->stack_bytes);
  return crashed + hung != 0;
}
