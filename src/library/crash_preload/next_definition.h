#pragma once

#include <dlfcn.h>

#include <atomic>

// A wrapper has to match the C library's declaration.
#ifdef __GLIBC__
#define UNSPOOL_LIBC_NOEXCEPT noexcept
#else
#define UNSPOOL_LIBC_NOEXCEPT
#endif

namespace unspool::library {

// The function that one of the preload's stands in front of.
template <class Function>
class NextDefinition {
 public:
  explicit constexpr NextDefinition(const char* name) : name_(name) {}

  // Only the first call is not async-signal-safe.
  Function* get() {
    if (function_ == nullptr) function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace unspool::library
