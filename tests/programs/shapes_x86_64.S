// Frames of unusual shapes, for shapes.c. Each is void f(void) unless it says otherwise.

.macro function name
  .globl \name
  .type \name, @function
\name:
.endm

.macro end name
  .size \name, . - \name
.endm

// Holds the pc here, so that samples find the frame in this state. Clobbers ecx.
.macro linger
  mov $100000, %ecx
1:
  dec %ecx
  jnz 1b
.endm

.macro save register
  push \register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
.endm

.macro restore register
  pop \register
  .cfi_adjust_cfa_offset -8
  .cfi_restore \register
.endm

  .text

// Lingers in each state of a prologue and an epilogue. The body lies after the epilogue, behind a remembered state.
function slow_prologue
  .cfi_startproc
  linger
  save %rbp
  linger
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  linger
  push %rbx
  .cfi_offset %rbx, -24
  sub $72, %rsp
  jmp 3f
2:
  .cfi_remember_state
  add $72, %rsp
  pop %rbx
  .cfi_restore %rbx
  linger
  pop %rbp
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  linger
  ret
3:
  .cfi_restore_state
  linger
  call spin
  jmp 2b
  .cfi_endproc
end slow_prologue

// CFA = r10 + 8, a scratch register, as in a stack probe.
function cfa_on_r10
  .cfi_startproc
  mov %rsp, %r10
  .cfi_def_cfa_register %r10
  sub $200, %rsp
  and $-64, %rsp
  linger
  mov %r10, %rsp
  .cfi_def_cfa_register %rsp
  ret
  .cfi_endproc
end cfa_on_r10

// CFA = rbx + 16 across a call, as in the lazy resolver. The callee puts rbx to another use.
function cfa_on_rbx
  .cfi_startproc
  save %rbx
  mov %rsp, %rbx
  .cfi_def_cfa_register %rbx
  sub $200, %rsp
  and $-64, %rsp
  linger
  call clobber_registers
  mov %rbx, %rsp
  .cfi_def_cfa_register %rsp
  restore %rbx
  ret
  .cfi_endproc
end cfa_on_rbx

function clobber_registers
  .cfi_startproc
  save %rbx
  save %rbp
  save %r12
  mov $1, %ebx
  mov $2, %ebp
  linger
  call spin
  restore %r12
  restore %rbp
  restore %rbx
  ret
  .cfi_endproc
end clobber_registers

// CFA = [rsp + 16] + 8, as in OpenSSL.
function cfa_in_memory
  .cfi_startproc
  mov %rsp, %rax
  .cfi_def_cfa_register %rax
  sub $200, %rsp
  and $-64, %rsp
  mov %rax, 16(%rsp)
  .cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8  // def_cfa_expression: breg7 16, deref, plus_uconst 8
  xor %eax, %eax
  linger
  call spin
  mov 16(%rsp), %rsp
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
end cfa_in_memory

// The return address is in rdi and CFA = rsp, as in vfork.
function return_address_in_register
  .cfi_startproc
  pop %rdi
  .cfi_adjust_cfa_offset -8
  .cfi_register %rip, %rdi
  movq $0, -8(%rsp)
  linger
  push %rdi
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rip, -8
  ret
  .cfi_endproc
end return_address_in_register

// Its return address is the first byte of the next function, which has another name and another rule.
function ends_in_call
  .cfi_startproc
  sub $40, %rsp
  .cfi_adjust_cfa_offset 40
  call never_returns
  .cfi_endproc
end ends_in_call

// Raises SIGILL at its first byte, so the byte before the interrupted pc belongs to the function above.
function trap_at_entry
  .cfi_startproc
  ud2
  ret
  .cfi_endproc
end trap_at_entry

// void bare_outer(void (*callback)(void)) > bare_inner > callback, with frame pointers and no tables. The bare_size
// bytes of the two run at any address.
function bare_outer
  push %rbp
  mov %rsp, %rbp
  sub $48, %rsp
  linger
  call bare_inner
  leave
  ret
end bare_outer

  .type bare_inner, @function
bare_inner:
  push %rbp
  mov %rsp, %rbp
  sub $16, %rsp
  linger
  call *%rdi
  leave
  ret
end bare_inner
.Lbare_end:

  .section .rodata
  .balign 8
  .globl bare_size
bare_size:
  .quad .Lbare_end - bare_outer

  .section .note.GNU-stack, "", @progbits
