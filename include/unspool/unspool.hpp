// unspool_walk() for any callable. It needs C++11, and is as signal-safe as the callable is.

#ifndef UNSPOOL_UNSPOOL_HPP
#define UNSPOOL_UNSPOOL_HPP

#include <unspool/unspool.h>

namespace unspool {

// `visit` takes a const unspool_frame& and returns true to go on. If it throws, the program terminates.
template <class Visit>
__attribute__((always_inline)) inline unspool_end walk(Visit visit, const void* ucontext = nullptr) noexcept {
  const unspool_callback callback = [](const unspool_frame* frame, void* data) noexcept {
    return (*static_cast<Visit*>(data))(*frame) ? 0 : 1;
  };
  return unspool_walk(ucontext, callback, &visit);
}

}  // namespace unspool

#endif
