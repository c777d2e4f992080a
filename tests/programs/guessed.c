// Spends its time in generated code that has a frame pointer and no table.

#include <string.h>
#include <sys/mman.h>

int main(void) {
  // push %rbp; mov %rsp,%rbp; mov $0x10000000,%ecx; 1: dec %ecx; jne 1b; pop %rbp; ret
  const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xb9, 0, 0, 0, 0x10, 0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3};
  void* memory = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(memory, code, sizeof code);
  ((void (*)(void))memory)();
}
