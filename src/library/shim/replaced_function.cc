#include "library/shim/replaced_function.h"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>

namespace unspool::library {
namespace {

// A C program such as Python has no unwinder of its own. Each library that it dlopens may bring one, which only that
// library sees, and two of those need not understand each other's contexts.
class LocalBindings {
 public:
  void* find(const void* caller, const char* name) const {
    const unsigned count = std::min(count_.load(std::memory_order_relaxed), capacity);
    for (const Binding* binding = bindings_; binding != bindings_ + count; ++binding) {
      void* const function = binding->function.load(std::memory_order_acquire);
      if (function != nullptr && binding->caller == caller && binding->name == name) return function;
    }
    return nullptr;
  }

  void add(const void* caller, const char* name, void* function) {
    if (count_.load(std::memory_order_relaxed) >= capacity) return;
    const unsigned index = count_.fetch_add(1, std::memory_order_relaxed);
    if (index >= capacity) return;
    bindings_[index].caller = caller;
    bindings_[index].name = name;
    bindings_[index].function.store(function, std::memory_order_release);
  }

 private:
  static constexpr unsigned capacity = 256;

  struct Binding {
    const void* caller = nullptr;
    const char* name = nullptr;
    std::atomic<void*> function = nullptr;
  };

  std::atomic<unsigned> count_ = 0;
  Binding bindings_[capacity];
};

constinit LocalBindings local_bindings;

void* open_library_at(const void* address) {
  Dl_info library;
  return dladdr(address, &library) != 0 ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

bool is_in_shim(const void* address) {
  Dl_info theirs;
  Dl_info ours;
  return dladdr(address, &theirs) != 0 && dladdr(&local_bindings, &ours) != 0 && theirs.dli_fbase == ours.dli_fbase;
}

// Among a library's dependencies. A caller that made a tail call has left no trace, and then libgcc is the best guess.
void* find_local(const void* caller, const char* name) {
  for (const bool is_guess : {false, true}) {
    void* const library = is_guess ? dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_NOLOAD) : open_library_at(caller);
    if (library == nullptr) continue;
    void* const function = dlsym(library, name);
    dlclose(library);
    if (function != nullptr && !is_in_shim(function)) return function;
  }
  return nullptr;
}

}  // namespace

void* ReplacedFunction::search(const void* caller) {
  void* function = local_bindings.find(caller, name_);
  if (function != nullptr) return function;
  const int error = errno;
  function = dlsym(RTLD_NEXT, name_);
  const bool is_global = function != nullptr;
  if (!is_global) function = find_local(caller, name_);
  if (function != nullptr) {
    open_library_at(function);  // and never closed, so that the address stays good
    is_global ? global_.store(function, std::memory_order_release) : local_bindings.add(caller, name_, function);
  }
  errno = error;
  return function;
}

}  // namespace unspool::library
