// Uses what depends on the program headers (TLS, .bss, the heap, the unwinder), and prints the version of the SFrame
// table that is loaded with this code, or 0.

#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { sframe_segment = 0x6474e554 };

static char zeros[100000];
static __thread volatile int per_thread = 7;

static int find_version(struct dl_phdr_info* module, size_t size, void* version) {
  (void)size;
  int is_ours = 0;
  const unsigned char* table = NULL;
  for (int i = 0; i < module->dlpi_phnum; ++i) {
    const Elf64_Phdr* segment = &module->dlpi_phdr[i];
    const Elf64_Addr start = module->dlpi_addr + segment->p_vaddr;
    is_ours |= segment->p_type == PT_LOAD && (Elf64_Addr)zeros - start < segment->p_memsz;
    if (segment->p_type == sframe_segment) table = (const unsigned char*)start;
  }
  if (is_ours && table != NULL && table[0] == 0xe2 && table[1] == 0xde) *(int*)version = table[2];
  return is_ours;
}

int main(void) {
  for (size_t i = 0; i < sizeof zeros; ++i) {
    if (((volatile char*)zeros)[i] != 0) return 1;
  }
  memset(zeros, 1, sizeof zeros);
  void** frames = (void**)calloc(10000, sizeof *frames);
  const int depth = backtrace(frames, 8);
  free((void*)frames);
  if (per_thread != 7 || depth < 2) return 1;
  int version = 0;
  dl_iterate_phdr(find_version, &version);
  printf("%d\n", version);
  return 0;
}
