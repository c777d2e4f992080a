#pragma once

#include <atomic>

namespace unspool::library {

// An accessor of another unwinder, usually libgcc, that the shim has taken the place of.
class ReplacedAccessor {
 public:
  explicit constexpr ReplacedAccessor(const char* name) : name_(name) {}

  // The one that understands `context`; null if there is none. It is signal-safe.
  template <class Function>
  Function* find(const void* context) {
    void* const global = global_.load(std::memory_order_relaxed);
    return reinterpret_cast<Function*>(global != nullptr ? global : search(context));
  }

 private:
  void* search(const void* context);

  const char* name_;
  std::atomic<void*> global_ = nullptr;
};

}  // namespace unspool::library
