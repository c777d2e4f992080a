// The rest of the API, which the shim does without.

#include <unspool/unspool.h>

#include "library/declared_stacks.h"
#include "library/local_walk.h"
#include "library/registered_tables.h"

using namespace unspool;
using namespace unspool::library;

extern "C" {

int unspool_declare_stack(const void* start, size_t size) { return declare_stack(address_of(start), size); }
void unspool_forget_stack(const void* start) { forget_stack(address_of(start)); }

int unspool_register_eh_frame(const void* table) { return register_table(address_of(table)); }
void unspool_unregister_eh_frame(const void* table) { unregister_table(address_of(table)); }

const char* unspool_method_name(unspool_method method) {
  return static_cast<unsigned>(method) <= UNSPOOL_METHOD_SIGNAL_FRAME ? describe(static_cast<Method>(method))
                                                                      : "unknown";
}

const char* unspool_end_name(unspool_end end) {
  if (end == UNSPOOL_END_STOPPED) return "stopped";
  if (end == UNSPOOL_END_BUFFER_FULL) return "buffer full";
  return static_cast<unsigned>(end) <= UNSPOOL_END_STACK_LOOP ? describe(static_cast<Ending>(end)) : "unknown";
}

void unspool_set_caching(unspool_caching caching) { caching_level.store(caching, std::memory_order_relaxed); }

}  // extern "C"
