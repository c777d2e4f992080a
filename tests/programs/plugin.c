// Built twice with the same instructions at the same offsets, but another name and frame size: a rule or a name that
// outlives its mapping is wrong for the other.

#ifndef NAME
#define NAME first_plugin
#define FRAME_SIZE 200
#endif

void NAME(void (*work)(void)) {
  char locals[FRAME_SIZE];
  __asm__ volatile("" : : "r"(locals) : "memory");
  work();
}
