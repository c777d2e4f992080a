# Every kind of row that SFrame has, and the CFI that some assemblers turn into wrong rows. All the CFI is true.

.macro function name
  .type \name, @function
\name:
  .cfi_startproc
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

.macro grow size
  sub $\size, %rsp
  .cfi_adjust_cfa_offset \size
.endm

.text
function framed
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  call first@PLT
  call second@PLT
  call third@PLT
  mov third@GOTPCREL(%rip), %rax  # which moves its stub to .plt.got
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  ret
end framed

# Offsets of two and four bytes, and starts of two.
function wide
  grow 1000
  .fill 300, 1, 0x90
  grow 100000
  grow -101000
  ret
end wide

  int3  # in no function

function cfa_on_r10
  mov %rsp, %r10
  .cfi_def_cfa_register %r10
  push %rax
  mov %r10, %rsp
  .cfi_def_cfa_register %rsp
  ret
end cfa_on_r10

# As GCC aligns a frame that also has alloca.
function realigned
  lea 8(%rsp), %r10
  .cfi_def_cfa %r10, 0
  and $-64, %rsp
  push -8(%r10)
  push %rbp
  mov %rsp, %rbp
  .cfi_escape 0x10, 6, 2, 0x76, 0  # rbp is at [rbp]
  push %r10
  .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06  # CFA = [rbp - 8]
  mov -8(%rbp), %r10
  .cfi_def_cfa %r10, 0
  leave
  .cfi_restore %rbp
  lea -8(%r10), %rsp
  .cfi_def_cfa %rsp, 8
  ret
end realigned

function ra_in_register
  pop %rdi
  .cfi_def_cfa_offset 0
  .cfi_register %rip, %rdi
  push %rax
  .cfi_def_cfa_offset 8
  mov %rdi, (%rsp)
  .cfi_offset %rip, -8
  ret
end ra_in_register

function ra_lower
  mov (%rsp), %rax
  push %rax
  .cfi_def_cfa_offset 16
  .cfi_offset %rip, -16
  movq $0, 8(%rsp)
  mov %rax, 8(%rsp)
  .cfi_offset %rip, -8
  grow -8
  ret
end ra_lower

function fp_in_register
  mov %rbp, %rsi
  .cfi_register %rbp, %rsi
  xor %ebp, %ebp
  mov %rsi, %rbp
  .cfi_restore %rbp
  ret
end fp_in_register

function outermost
  .cfi_undefined %rip
  xor %ebp, %ebp
  and $-16, %rsp
  call framed
  hlt
end outermost

function signal_with_rows
  .cfi_signal_frame
  grow 8
  grow -8
  ret
end signal_with_rows

function signal_without_rows
  .cfi_signal_frame
  .cfi_escape 0x0f, 4, 0x77, 0xa0, 0x01, 0x06  # CFA = [rsp + 160]
  .cfi_escape 0x10, 16, 3, 0x77, 0xa8, 0x01    # the pc is at [rsp + 168]
  mov $15, %rax
  syscall
end signal_without_rows
