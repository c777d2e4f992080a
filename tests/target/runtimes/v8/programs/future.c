/* It exports a version of V8 that does not exist, and calls through generated code. */

#include <string.h>
#include <sys/mman.h>
#include <time.h>

int v8_major __asm__("_ZN2v88internal7Version6major_E") = 99;
int v8_minor __asm__("_ZN2v88internal7Version6minor_E") = 1;

static void spin(void) {
  while (clock() < CLOCKS_PER_SEC / 3) {
    for (volatile int i = 0; i < 100000; ++i) {
    }
  }
}

int main(void) {
  /* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
  static const unsigned char call[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
  void* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) return 1;
  memcpy(code, call, sizeof call);
  ((void (*)(void (*)(void)))code)(spin);
  return 0;
}
