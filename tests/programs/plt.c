// main > outer > call_library > (the PLT, and with LD_BIND_NOT=1 the lazy resolver on every call) > library_function

#include "burn.h"

void library_function(void);

FRAME void call_library(void) {
  for (int count = 0; count < 5000; ++count) library_function();
}

FRAME void outer(void) {
  while (keep_going()) call_library();
}

int main(void) {
  outer();
  return 0;
}
