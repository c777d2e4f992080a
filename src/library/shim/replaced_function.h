#pragma once

#include <atomic>

namespace unspool::library {

// A function of the program's own unwinder, which is usually libgcc, that the shim has taken the place of.
class ReplacedFunction {
 public:
  explicit constexpr ReplacedFunction(const char* name) : name_(name) {}

  // What the code at `caller` would have been bound to without the shim; null if nothing. The first call from each
  // place may take the loader's lock.
  template <class Function>
  Function* find(const void* caller) {
    void* const global = global_.load(std::memory_order_acquire);
    return reinterpret_cast<Function*>(global != nullptr ? global : search(caller));
  }

 private:
  void* search(const void* caller);

  const char* name_;
  std::atomic<void*> global_ = nullptr;
};

}  // namespace unspool::library
