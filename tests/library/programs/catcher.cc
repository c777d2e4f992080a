// A library that throws and catches within itself.

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <thread>

namespace {

[[gnu::noinline]] void fail(int number) {
  const std::string needs_cleanup(100, 'x');
  throw number + needs_cleanup[0] - 'x';
}

}  // namespace

extern "C" int catch_number(int number) {
  try {
    fail(number);
  } catch (int caught) {
    return caught;
  }
  return 0;
}

namespace {

// The first throw comes while another thread holds the loader's lock, and one of the loader's messages is pending.
[[gnu::constructor]] void throw_while_loading() {
  std::thread([] { catch_number(1); }).join();
  if (dlopen("no such library", RTLD_NOW) != nullptr || catch_number(2) != 2 || dlerror() == nullptr) std::abort();
}

}  // namespace
