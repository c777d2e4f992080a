#pragma once

#include <dlfcn.h>

#include <atomic>
#include <string_view>

// A wrapper has to match the C library's declaration.
#ifdef __GLIBC__
#define UNSPOOL_LIBC_NOEXCEPT noexcept
#else
#define UNSPOOL_LIBC_NOEXCEPT
#endif

namespace unspool::library {

// Before glibc 2.36, dlsym() gives the oldest version, and x86-64's oldest condition variables are of another type.
inline void* find_next_definition(const char* name) {
  void* const found = dlsym(RTLD_NEXT, name);
#if defined(__x86_64__) && defined(__GLIBC__)
  const bool has_two_types =
      std::string_view(name) == "pthread_cond_wait" || std::string_view(name) == "pthread_cond_timedwait";
  if (has_two_types && found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5")) return dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
#endif
  return found;
}

// The function that one of a preloaded library's own stands in front of.
template <class Function>
class Wrapped {
 public:
  explicit constexpr Wrapped(const char* name) : name_(name) {}

  // Only the first call is not async-signal-safe.
  Function* find() {
    Function* const function = function_;
    return function != nullptr ? function : find_first();
  }

  Function* if_found() const { return function_; }

 private:
  [[gnu::noinline]] Function* find_first() {
    return function_ = reinterpret_cast<Function*>(find_next_definition(name_));
  }

  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace unspool::library
