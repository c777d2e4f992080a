// An entry stub that is assembled with SFrame. Assemblers before 2.45 give it the row of an ordinary function.

.globl _start
.type _start, @function
_start:
  .cfi_startproc
  .cfi_undefined %rip
  xor %ebp, %ebp
  mov (%rsp), %edi
  lea 8(%rsp), %rsi
  call main
  mov %eax, %edi
  call *exit@GOTPCREL(%rip)
  hlt
  .cfi_endproc
.size _start, . - _start

.section .note.GNU-stack, "", @progbits
