#include "library/shim/replaced_accessor.h"

#include <unspool/unspool.h>

#include "library/shim/exports.h"
#include "library/system.h"

// The shim leaves this one alone, so the loader binds it to the unwinder that the program starts with, if any.
// NOLINTNEXTLINE(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void _Unwind_SetIP();

namespace unspool::library {
namespace {

// An unwinder keeps its context in a frame of its own.
uint64_t code_that_holds(const void* context) {
  struct Search {
    const void* context;
    const void* pc;
  } search = {context, nullptr};
  const unspool_callback keep_lower = [](const unspool_frame* frame, void* data) {
    auto* const state = static_cast<Search*>(data);
    if (address_of(frame->sp) > address_of(state->context)) return 1;
    state->pc = frame->pc;
    return 0;
  };
  unspool_walk(nullptr, keep_lower, &search);
  return search.pc != nullptr ? address_of(search.pc) - 1 : 0;
}

}  // namespace

// A C program such as Python starts with no unwinder. Each library that it dlopens may bring one, which only that
// library sees, and two of those need not understand each other's contexts. A library's private copy of libgcc exports
// nothing, but only resumes what the shared one has thrown.
void* ReplacedAccessor::search(const void* context) {
  if (void* const global = find_export(reinterpret_cast<uint64_t>(&_Unwind_SetIP), name_)) {
    global_.store(global, std::memory_order_relaxed);
    return global;
  }
  constinit static std::atomic<uint64_t> last_unwinder = 0;
  const uint64_t owner = code_that_holds(context);
  void* const function = find_export(owner, name_);
  if (function == nullptr) return find_export(last_unwinder.load(std::memory_order_relaxed), name_);
  last_unwinder.store(owner, std::memory_order_relaxed);
  return function;
}

}  // namespace unspool::library
