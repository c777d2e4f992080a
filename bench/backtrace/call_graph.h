#pragma once

/* Stacks for the benchmark to walk. The same source is built into the program and into a library, each with and
 * without frame pointers. */

#ifdef __cplusplus
extern "C" {
#endif

enum { function_count = 4096 };

/* Calls the function in the next step, passing that step on. */
struct Step {
  long (*function)(const struct Step* step);
};

struct CallGraph {
  struct Step distinct[function_count]; /* with frames of many sizes, and up to six saved registers */
  struct Step large;                    /* one function of a thousand call sites, which pushes arguments at each */
};

extern const struct CallGraph graph_with_frame_pointers, graph_as_shipped;

/* Picks the call site at which the large function goes on. */
enum { site_count = 1024 };
extern unsigned site_at_step(const struct Step* step);

#ifdef __cplusplus
}
#endif
