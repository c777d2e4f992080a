// libgcc's calls for the tables of generated code. The program's own unwinder still needs them for exceptions, and
// libunspool, if the program starts with that too, has a registry of its own.

#include <dlfcn.h>
#include <unspool/unspool.h>

#include "library/registered_tables.h"
#include "library/shim/exports.h"
#include "library/system.h"

#pragma weak unspool_register_eh_frame
#pragma weak unspool_unregister_eh_frame

using namespace unspool::library;

// NOLINTBEGIN(*-reserved-identifier, cert-dcl*, readability-identifier-naming)

// The shim leaves this one alone, so the loader binds it to the registry that the program starts with, if any.
extern "C" [[gnu::weak, gnu::visibility("default")]] void _Unwind_Find_FDE();

namespace {

// Among the library's dependencies. It stays loaded, as it must while it holds a table.
void* find_through(const char* library, int flags, const char* name) {
  void* const handle = dlopen(library, RTLD_LAZY | flags);
  if (handle == nullptr) return nullptr;
  void* const function = find_export(address_of(dlsym(handle, "_Unwind_Find_FDE")), name);
  Dl_info unwinder;
  if (function != nullptr && dladdr(function, &unwinder) != 0) dlopen(unwinder.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  dlclose(handle);
  return function;
}

// A program that links the shim may have dropped libgcc for it, and load that only later.
void pass_on(const char* name, const void* caller, void* table) {
  void* function = find_export(reinterpret_cast<uint64_t>(&_Unwind_Find_FDE), name);
  if (Dl_info library; function == nullptr && dladdr(caller, &library) != 0)
    function = find_through(library.dli_fname, RTLD_NOLOAD, name);
  if (function == nullptr) function = find_through("libgcc_s.so.1", 0, name);
  if (function != nullptr) reinterpret_cast<void (*)(void*)>(function)(table);
}

}  // namespace

extern "C" {

[[gnu::visibility("default"), gnu::weak]] void __register_frame(void* table) {
  register_table(address_of(table));
  if (&unspool_register_eh_frame != nullptr) unspool_register_eh_frame(table);
  pass_on("__register_frame", __builtin_return_address(0), table);
}

[[gnu::visibility("default"), gnu::weak]] void __deregister_frame(void* table) {
  unregister_table(address_of(table));
  if (&unspool_unregister_eh_frame != nullptr) unspool_unregister_eh_frame(table);
  pass_on("__deregister_frame", __builtin_return_address(0), table);
}

}  // extern "C"
// NOLINTEND(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
