// A library that leaks in its constructor. It has main() too, for a program with no code of its own.

#include <stdlib.h>

static void* volatile kept;

__attribute__((constructor)) static void leak(void) { kept = malloc(777777); }

int main(void) { return kept == NULL; }
