/* Frames that only handwritten code has. */

.macro function name
  .globl \name
  .type \name, @function
  .p2align 4
\name:
.endm

.macro call_next_hop
  add $16, %rdi
  call *(%rdi)
.endm

  .text
function hop_of_32_bytes
  .cfi_startproc
  sub $24, %rsp
  .cfi_def_cfa_offset 32
  call_next_hop
  add $24, %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc

/* As the dynamic loader's resolver does. A walk needs rbx here, and has to fetch it from the frames that it has passed. */
function hop_by_register
  .cfi_startproc
  push %rbx
  .cfi_def_cfa_offset 16
  .cfi_offset %rbx, -16
  mov %rsp, %rbx
  .cfi_def_cfa_register %rbx
  and $-64, %rsp
  call_next_hop
  mov %rbx, %rsp
  pop %rbx
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbx
  ret
  .cfi_endproc

/* As OpenSSL does. */
function hop_by_expression
  .cfi_startproc
  mov %rsp, %rax
  .cfi_def_cfa_register %rax
  sub $16, %rsp
  and $-32, %rsp
  mov %rax, 8(%rsp)
  .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8 /* CFA = [rsp + 8] + 8 */
  call_next_hop
  mov 8(%rsp), %rsp
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc

function hop_without_table
  push %rbx
  push %rbp
  push $0
  xor %ebx, %ebx
  xor %ebp, %ebp
  call_next_hop
  pop %rcx
  pop %rbp
  pop %rbx
  ret

function hop_with_wrong_table
  .cfi_startproc
  push $0
  call_next_hop
  pop %rcx
  ret
  .cfi_endproc

/* Its table says that it was called from itself, and no word on the stack is needed to believe that. */
function hop_with_endless_table
  .cfi_startproc
  push %rbx
  lea 1f(%rip), %rbx
  .cfi_def_cfa_offset 16
  .cfi_register %rip, %rbx
  call_next_hop
1:
  pop %rbx
  ret
  .cfi_endproc

  .section .note.GNU-stack, "", @progbits
