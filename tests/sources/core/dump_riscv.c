// qemu-user writes no cores of RISC-V programs. Linked into one, this writes the faulting thread's registers and stack.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/procfs.h>
#include <unistd.h>

#ifdef __riscv
extern char __executable_start[], etext[];

static void dump(int signal, siginfo_t* info, void* context) {
  const unsigned long* registers = ((ucontext_t*)context)->uc_mcontext.__gregs;
  const unsigned long sp = registers[REG_SP];
  const unsigned long size = pthread_self() - sp;  // a thread's descriptor is at the top of its stack
  struct __attribute__((packed)) {
    Elf64_Ehdr header;
    Elf64_Phdr notes, code, stack;
    Elf64_Nhdr note;
    char owner[8];
    struct elf_prstatus status;
  } core = {{ELFMAG "\2\1\1", ET_CORE, EM_RISCV, 1, 0, 64, 0, 0, 64, 56, 3},
            {PT_NOTE, 0, 64 + 3 * 56, 0, 0, 20 + sizeof core.status},
            {PT_LOAD, PF_R | PF_X, 0, (unsigned long)__executable_start, 0, 0, etext - __executable_start},
            {PT_LOAD, PF_R | PF_W, sizeof core, sp, 0, size, size},
            {5, sizeof core.status, NT_PRSTATUS},
            "CORE",
            {.pr_cursig = signal, .pr_pid = gettid()}};
  memcpy(core.status.pr_reg, registers, sizeof core.status.pr_reg);
  const int file = creat("guest.core", 0600);
  _exit(write(file, &core, sizeof core) < 0 || write(file, (void*)sp, size) < 0);
}

__attribute__((constructor)) static void install(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = dump, .sa_flags = SA_SIGINFO}, NULL);
}
#endif
