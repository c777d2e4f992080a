// libgcc's calls for the tables of generated code. The program's own unwinder still needs them for exceptions, and
// libunspool, if that is loaded too, has a registry of its own.

#include <dlfcn.h>

#include "library/registered_tables.h"
#include "library/shim/replaced_function.h"
#include "library/system.h"

using namespace unspool::library;

namespace {

template <class Result>
void pass_on(void* table, ReplacedFunction& replaced, const void* caller, const char* name_in_api) {
  if (auto* api = reinterpret_cast<Result (*)(const void*)>(dlsym(RTLD_DEFAULT, name_in_api))) {
    api(table);
  } else {
    dlerror();
  }
  if (auto* function = replaced.find<void(void*)>(caller)) function(table);
}

}  // namespace

// NOLINTBEGIN(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
extern "C" {

[[gnu::visibility("default"), gnu::weak]] void __register_frame(void* table) {
  constinit static ReplacedFunction replaced("__register_frame");
  register_table(address_of(table));
  pass_on<int>(table, replaced, __builtin_return_address(0), "unspool_register_eh_frame");
}

[[gnu::visibility("default"), gnu::weak]] void __deregister_frame(void* table) {
  constinit static ReplacedFunction replaced("__deregister_frame");
  unregister_table(address_of(table));
  pass_on<void>(table, replaced, __builtin_return_address(0), "unspool_unregister_eh_frame");
}

}  // extern "C"
// NOLINTEND(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
