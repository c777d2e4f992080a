/* Built twice, with the same layout and different values of FRAME. The hop's argument lands at DECOY in the frame. */

  .text
  .globl twin_hop
  .type twin_hop, @function
twin_hop:
  .cfi_startproc
  sub $FRAME, %rsp
  .cfi_adjust_cfa_offset FRAME
  mov 8(%rdi), %rax
  mov %rax, DECOY(%rsp)
  add $16, %rdi
  call *(%rdi)
  add $FRAME, %rsp
  .cfi_adjust_cfa_offset -FRAME
  ret
  .cfi_endproc

  .section .note.GNU-stack, "", @progbits
