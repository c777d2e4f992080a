// main > framed > outer > generated > work > spin, where `generated` is x86-64 code in no file. The argument says how
// that is made known. With `moved`, `probed` or `unpacked FILE` there is no such frame.

#include <alloca.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <linux/perf_event.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

typedef void Hop(void (*next)(void));

void __register_frame(void* table);    // NOLINT: libgcc's
extern const ElfW(Ehdr) __ehdr_start;  // NOLINT: the linker's

enum { page = 4096 };

// sub $40, %rsp; call *%rdi; add $40, %rsp; ret
static const char returns[] = "\x48\x83\xec\x28\xff\xd7\x48\x83\xc4\x28\xc3";
// The same with a trap after the call, so that only a table can tell the frame's size.
static const char traps[] = "\x48\x83\xec\x28\xff\xd7\x0f\x0b\xcc\xcc\xcc";

static struct __attribute__((packed)) Table {
  char cie[24];
  uint32_t length, cie_pointer;
  uint64_t start, size;
  char program[8];
  uint32_t end;
} table = {"\x14\0\0\0\0\0\0\0\1\0\1\x78\x10\x0c\7\x08\x90\1", 28, 28, 0, sizeof traps, "\x44\x0e\x30", 0};

struct Entry {
  struct Entry *next, *previous;
  const void* file;
  uint64_t size;
};

struct {
  uint32_t version, action;
  struct Entry *changed, *first;
} __jit_debug_descriptor = {1, 0, NULL, NULL};  // NOLINT: gdb's

static char map_path[64];

static void require(int holds) {
  if (!holds) abort();
}

FRAME void work(void) {
  while (keep_going()) spin();
  exit(0);
}

FRAME void outer(Hop* hop) {
  if (hop != NULL) hop(work);
  work();
}

// Its frame pointer is the one that the generated code leaves alone.
FRAME void framed(Hop* hop, int size) {
  volatile char* room = alloca(size);
  room[0] = 0;
  outer(hop);
  room[0] = 1;
}

static char* generate(const char* code) {
  char* memory = mmap(NULL, page, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  table.start = (uint64_t)memory;
  return memcpy(memory, code, sizeof traps);
}

static char* generate_in_memfd(void) {
  const int file = memfd_create("code", 0);
  require(pwrite(file, returns, sizeof returns, page) > 0);
  return mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_SHARED, file, page);
}

// The test removes the map.
static char* name_in_map(char* code) {
  (void)snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
  dprintf(creat(map_path, 0600), "%p %zx generated\n", code, sizeof traps);
  dprintf(1, "%s", map_path);
  return code;
}

static char* tell_gdb(char* code) {
  static struct File {
    Elf64_Ehdr header;
    Elf64_Shdr sections[5];
    Elf64_Sym symbols[2];
    char strings[24];
  } file = {{ELFMAG "\2\1\1", ET_REL, EM_X86_64, .e_shoff = sizeof(Elf64_Ehdr), .e_shentsize = sizeof(Elf64_Shdr),
             .e_shnum = 5, .e_shstrndx = 1},
            {{0},
             {.sh_type = SHT_STRTAB, .sh_offset = offsetof(struct File, strings), .sh_size = 24},
             {.sh_type = SHT_SYMTAB, .sh_offset = offsetof(struct File, symbols), .sh_size = 48, .sh_link = 1},
             {.sh_name = 11, .sh_type = SHT_NOBITS, .sh_size = sizeof table},
             {.sh_type = SHT_NOBITS}},
            {{0}, {1, STT_FUNC, 0, 4, 0, sizeof traps}},
            "\0generated\0.eh_frame"};
  static struct Entry entry = {NULL, NULL, &file, sizeof file};
  file.sections[3].sh_addr = (uint64_t)&table;
  file.sections[4].sh_addr = (uint64_t)code;
  __jit_debug_descriptor.first = &entry;
  return code;
}

static char* write_jitdump(char* code) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const uint64_t time = now.tv_sec * 1000000000UL + now.tv_nsec;
  struct __attribute__((packed)) {
    uint64_t header[5], unwind[5];
    struct Table table;
    uint64_t load[7];
    char name[10], code[sizeof traps];
  } dump = {{0x14a695444, 0x3e00000028, 0, time, 0},
            {4 | (40 + sizeof table) << 32, time, sizeof table, 0, 0},
            table,
            {(66 + sizeof traps) << 32, time, 0, (uint64_t)code, (uint64_t)code, sizeof traps, 1},
            "generated",
            ""};
  memcpy(dump.code, code, sizeof traps);
  char path[64];
  (void)snprintf(path, sizeof path, "jit-%d.dump", getpid());
  const int file = open(path, O_CREAT | O_RDWR, 0600);
  require(write(file, &dump, sizeof dump) > 0 &&
          mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) != MAP_FAILED);
  return code;
}

static const ElfW(Phdr) * segments_of(const ElfW(Ehdr) * header) {
  return (const ElfW(Phdr)*)((const char*)header + header->e_phoff);
}

// The kernel reports no mremap, but it does the change of protection.
static void move_own_code(void) {
  const ElfW(Phdr)* load = segments_of(&__ehdr_start);
  while (load->p_type != PT_LOAD || (load->p_flags & PF_X) == 0) ++load;
  char* code = (char*)&__ehdr_start + load->p_vaddr;
  void* copy = mmap(NULL, load->p_memsz, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, code, load->p_memsz);
  require(mremap(copy, load->p_memsz, load->p_memsz, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
  require(mprotect(code, load->p_memsz, PROT_READ | PROT_EXEC) == 0);
}

// A library that needs no relocation, whose entry point takes keep_going.
FRAME void run_unpacked(const char* path) {
  const int file = open(path, O_RDONLY);
  char* image = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pread(file, image, page, 0) > 0);
  const ElfW(Ehdr)* header = (const ElfW(Ehdr)*)image;
  for (const ElfW(Phdr)* load = segments_of(header); load < segments_of(header) + header->e_phnum; ++load) {
    if (load->p_type != PT_LOAD) continue;
    require(pread(file, image + load->p_vaddr, load->p_filesz, (off_t)load->p_offset) >= 0);
    if ((load->p_flags & PF_X) != 0) mprotect(image + load->p_vaddr, load->p_memsz, PROT_READ | PROT_EXEC);
  }
  ((void (*)(int (*)(void)))(image + header->e_entry))(keep_going);
  exit(0);
}

static void probe_return_of(const void* function) {
  char type[16] = "";
  require(read(open("/sys/bus/event_source/devices/uprobe/type", O_RDONLY), type, sizeof type - 1) > 0);
  struct perf_event_attr probe = {.type = strtol(type, NULL, 10), .size = sizeof probe, .config = 1};
  probe.config1 = (uint64_t)"/proc/self/exe";
  probe.config2 = (const char*)function - (const char*)&__ehdr_start;
  require(syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0) >= 0);
}

int main(int argc, char** argv) {
  const char* mode = argv[1];
  char* code = NULL;
  if (strcmp(mode, "map") == 0) code = name_in_map(generate(returns));
  if (strcmp(mode, "memfd") == 0) code = name_in_map(generate_in_memfd());
  if (strcmp(mode, "gdb") == 0) code = tell_gdb(generate(traps));
  if (strcmp(mode, "jitdump") == 0) code = write_jitdump(generate(traps));
  if (strcmp(mode, "libgcc") == 0) {
    code = name_in_map(generate(traps));
    __register_frame(&table);
  }
  if (strcmp(mode, "moved") == 0) move_own_code();
  if (strcmp(mode, "unpacked") == 0) run_unpacked(argv[2]);
  if (strcmp(mode, "probed") == 0) {
    probe_return_of(framed);
    probe_return_of(outer);
  }
  if (strcmp(argv[argc - 1], "waits") == 0) {
    dprintf(1, "ready\n");
    ((Hop*)code)((void (*)(void))pause);
  }
  framed((Hop*)code, argc * 32);
  return 1;
}
