#pragma once

#include <dlfcn.h>

#include "support/failure.h"

namespace unspool {

// A library that is loaded only when it is needed, and then for good. Those that speak HTTP bring some thirty others,
// which would cost every run time and megabytes.
class SharedLibrary {
 public:
  SharedLibrary(const char* name, const char* package) : name_(name), handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) throw Failure("cannot load {}; it comes in the package {}", dlerror(), package);
  }

  template <class Function>
  Function* find(const char* name) const {
    void* function = dlsym(handle_, name);
    if (function == nullptr) throw Failure("{} has no function {}; install a newer one", name_, name);
    return reinterpret_cast<Function*>(function);
  }

 private:
  const char* name_;
  void* handle_;
};

}  // namespace unspool
