#pragma once

/* Call stacks made to order. A route is an array of hops, each of which calls the next from a frame of its own kind. */

#include <stdint.h>

#include "machine.h"

#ifdef __cplusplus
extern "C" {
#endif

struct hop;
typedef int hop_function(const struct hop* self);

struct hop {
  hop_function* call;
  uintptr_t argument;
};

static inline int follow(const struct hop* route) { return route->call(route); }

/* hops.c, compiled without and with frame pointers, and again as libraries that export `library_hops`. */
enum { hop_plain, hop_saving, hop_pushing, hop_alloca, hop_realigned, hop_sorting, hop_huge, compiled_hop_count };
extern hop_function* const lean_hops[compiled_hop_count];
extern hop_function* const framed_hops[compiled_hop_count];

/* From a library that the program starts with, and whose tables have to be searched for and indexed. */
extern hop_function* const unindexed_hops[compiled_hop_count];

/* hops_ARCHITECTURE.S */
hop_function hop_of_32_bytes, hop_by_register, hop_by_expression, hop_without_table, hop_with_wrong_table,
    hop_with_endless_table;

/* route.c. The rest of the route runs in a handler for SIGUSR1, or is called from code that was made at run time. */
hop_function hop_signal;
hop_function* generate_hop(void);
hop_function* generate_hop_at(void* address); /* whose page must be free */
void free_generated_hop(hop_function* generated);

/* Where the programs and the libraries of hops are, with a slash at the end. */
extern const char programs_folder[];

/* The hops of a library, which stays loaded. */
hop_function* const* load_hops(const char* path);

uint64_t next_random(uint64_t* state);

/* Hops to choose from. */
struct hop_menu {
  hop_function* hops[64];
  unsigned count;
};

/* Adds all hops with true tables and small frames: the program's, and those of a library that it dlopens. */
void add_sound_hops(struct hop_menu* menu);

/* Adds those that are hard going: with no table or a wrong one, generated, or in a library with no search table. */
void add_awkward_hops(struct hop_menu* menu);

/* Adds those of a library that has .sframe and no .eh_frame, where there is such a thing. */
void add_sframe_hops(struct hop_menu* menu);

/* Fills `depth` hops, and one more for `last`. */
void choose_route(const struct hop_menu* menu, uint64_t* random, struct hop* route, unsigned depth, hop_function* last);

#ifdef __cplusplus
}
#endif
