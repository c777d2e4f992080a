// Functions whose names are hard to paste. Each is called once, and leads to reached().

#include <cstdlib>

#include "burn.h"

extern "C" {
FRAME void reached() { asm volatile(""); }
void call_twin();
FRAME static void namesake() { reached(); }  // NOLINT(misc-use-anonymous-namespace)
}

struct [[gnu::abi_tag("cxx11")]] Text {};
template <class Key, class Value>
struct AssociationOfRatherLongName {};

namespace {
FRAME void hidden(const char* /*text*/, int /*size*/) { reached(); }
}  // namespace

struct Cursor {
  FRAME void operator*() const { reached(); }
  FRAME void operator[](int /*index*/) { reached(); }
  FRAME void operator<<(Cursor* /*other*/) { reached(); }
  FRAME void operator,(int /*other*/) { reached(); }
  FRAME void operator->() const { reached(); }
};

// As a glob, the name of its inlined operator would match the other.
struct Handle {
  [[gnu::always_inline]] void operator*() const { reached(); }
  FRAME void operator->() const { reached(); }
};

FRAME Text tagged() {
  reached();
  return {};
}

FRAME void varying(const char* /*format*/, ...) { reached(); }  // NOLINT(cert-dcl50-cpp)

FRAME void with_bytes() asm("\"odd\xff\x01name\"");
FRAME void with_bytes() { reached(); }

// <[u8; 4] as shop>::sum
FRAME void in_rust() asm("\"_ZN48_$LT$$u5b$u8$u3b$$u20$4$u5d$$u20$as$u20$shop$GT$3sum17h0123456789abcdefE\"");
FRAME void in_rust() { reached(); }

[[gnu::noinline]] static void cloned(int count, int /*unused*/) {  // NOLINT(misc-use-anonymous-namespace)
  for (int i = 0; i < count; ++i) reached();
}

namespace a_namespace_with_a_very_long_name::and_another_one_of_the_same_kind_in_it {

FRAME void a_function_whose_name_alone_is_too_long_for_a_terminal_of_eighty_columns_to_show() { reached(); }

template <class Argument>
FRAME void pass(Argument /*argument*/) {
  a_function_whose_name_alone_is_too_long_for_a_terminal_of_eighty_columns_to_show();
}

}  // namespace a_namespace_with_a_very_long_name::and_another_one_of_the_same_kind_in_it

template <class Argument>
FRAME void take(Argument argument) {
  a_namespace_with_a_very_long_name::and_another_one_of_the_same_kind_in_it::pass(argument);
}

FRAME int compare(const void* /*left*/, const void* /*right*/) {
  reached();
  return 0;
}

int main(int argc, char** /*argv*/) {
  take(AssociationOfRatherLongName<AssociationOfRatherLongName<int, AssociationOfRatherLongName<int, char>>, long>());
  if (argc > 1) return 0;
  hidden("", 0);
  Cursor cursor;
  *cursor;
  cursor[0];
  cursor << &cursor;
  cursor, 0;
  cursor.operator->();
  *Handle();
  Handle().operator->();
  tagged();
  varying("");
  with_bytes();
  in_rust();
  cloned(1, argc);
  namesake();
  call_twin();
  [](auto /*value*/) FRAME { reached(); }(1);
  int pair[2] = {};
  qsort(pair, 2, sizeof pair[0], compare);
}
