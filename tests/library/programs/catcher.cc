// A library that throws and catches within itself.

#include <string>

namespace {

[[gnu::noinline]] void fail(int number) {
  const std::string needs_cleanup(100, 'x');
  throw number;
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
