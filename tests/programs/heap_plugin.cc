#include <cstdint>
#include <new>

#include "burn.h"

#ifndef NAME
#define NAME first_leak
#define SIZE 1111
#endif

namespace {

void* volatile kept;
volatile std::size_t too_much = SIZE_MAX / 2;

}  // namespace

extern "C" FRAME void NAME() { kept = operator new(SIZE); }

extern "C" int run() {
  NAME();
  try {
    kept = operator new(too_much);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return 1;
}
