#pragma once

#include <dlfcn.h>

#include <atomic>

namespace unspool::sampler {

// The function that one of the sampler's own stands in front of.
template <class Function>
class Wrapped {
 public:
  explicit constexpr Wrapped(const char* name) : name_(name) {}

  // Only the first call is not async-signal-safe.
  Function* find() {
    if (function_ == nullptr) function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace unspool::sampler
