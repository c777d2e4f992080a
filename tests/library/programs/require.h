#pragma once

#include <stdio.h>
#include <unistd.h>

#define REQUIRE(condition)                                       \
  do {                                                           \
    if (!(condition)) {                                          \
      dprintf(2, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      _exit(1);                                                  \
    }                                                            \
  } while (0)
