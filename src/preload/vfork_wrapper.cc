// Sends the child of a vfork() to a tracer's gate. No fork handler runs in it.

#include <cstdint>

#include "library/wrapped.h"
#include "preload/gate_client.h"
#include "preload/ring_writer.h"

#ifdef __x86_64__
namespace unspool::preload {
namespace {

using library::Wrapped;

constinit Wrapped<int()> next_vfork("vfork");
[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t callers_rbx = 0;

[[gnu::constructor]] void find_vfork() { next_vfork.find(); }

}  // namespace

struct VforkPlan {
  int (*function)();
  bool is_traced;
};

extern "C" [[gnu::used]] VforkPlan unspool_before_vfork(uint64_t rbx) {
  callers_rbx = rbx;
  const Ring* ring = open_ring();
  return {next_vfork.find(), ring != nullptr && ring->gate.tracer != 0};
}

extern "C" [[gnu::used]] uint64_t unspool_after_vfork(int result) {
  if (Ring* ring = result == 0 ? open_ring() : nullptr) wait_at_gate(ring->gate, hold_new_process);
  return callers_rbx;
}

}  // namespace unspool::preload

// The child overwrites the stack, so the return address is kept in rbx.
asm(R"(
  .pushsection .text
  .globl vfork
  .type vfork, @function
vfork:
  .cfi_startproc
  mov %rbx, %rdi
  push %rax
  .cfi_def_cfa_offset 16
  call unspool_before_vfork
  pop %rcx
  .cfi_def_cfa_offset 8
  test %dl, %dl
  jnz 1f
  jmp *%rax
1:
  pop %rbx
  .cfi_def_cfa_offset 0
  .cfi_register rip, rbx
  .cfi_undefined rbx
  call *%rax
  push %rbx
  .cfi_def_cfa_offset 8
  .cfi_restore rip
  push %rax
  .cfi_def_cfa_offset 16
  mov %eax, %edi
  call unspool_after_vfork
  mov %rax, %rbx
  .cfi_restore rbx
  pop %rax
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
  .size vfork, . - vfork
  .popsection
)");
#endif
