// Right tables, with edges that are never taken and that lead to code of another frame.
#include "macros.inc"

fde stop
  ud2
end stop

fde dies_with_pushed_arguments
  grow 8
  test %edi, %edi
  jz 1f
  .cfi_remember_state
  grow 16
  call stop
  .cfi_restore_state
1:
  grow -8
  ret
end dies_with_pushed_arguments

fde ends_in_a_call
  grow 24
  call stop
end ends_in_a_call

// Its cold part is empty, so that the address of that is the start of its neighbour's.
fde branches_to_nothing
  grow 72
  test %edi, %edi
  jz neighbours_cold_part
  grow -72
  ret
end branches_to_nothing

fde neighbour
  grow 360
  test %edi, %edi
  jz neighbours_cold_part
  grow -360
  ret
end neighbour

.subsection 1
fde neighbours_cold_part
  .cfi_def_cfa_offset 368
  mov %rax, (%rdi)
  ud2
end neighbours_cold_part
.subsection 0

fde branches_to_a_stranger
  grow 72
  test %edi, %edi
  jz unreached_cold_part
  grow -72
  ret
end branches_to_a_stranger

// The store happens only once the pointer has left the small buffer on the stack.
fde outgrows_its_buffer
  save %rbx
  grow 16
  mov %rsp, %rax
  cmp $2, %edi
  jb 1f
  mov %rsi, 16(%rax)
1:
  grow -16
  reload %rbx
  ret
end outgrows_its_buffer

fde unreached_cold_part
  .cfi_def_cfa_offset 368
  mov %rax, (%rdi)
  ud2
end unreached_cold_part

// A bit test takes the last case away before the table. Valgrind's requests exchange rbx with itself.
fde has_a_short_table
  cmp $2, %edi
  ja 1f
  bt %edi, %esi
  jc 1f
  lea cases(%rip), %rdx
  movslq (%rdx,%rdi,4), %rax
  add %rdx, %rax
  jmp *%rax
2:
  xchg %rbx, %rbx
1:
  mov $0x50505050, %eax
  ret
end has_a_short_table

fde has_no_default
  grow 8
  cmp $1, %edi
  ja entirely_cold
  lea only_case(%rip), %rdx
  movslq (%rdx,%rdi,4), %rax
  add %rdx, %rax
  jmp *%rax
3:
  grow -8
  ret
end has_no_default

.subsection 1
fde entirely_cold
  ud2
end entirely_cold

.section .rodata
only_case:
  .long 3b - only_case, entirely_cold - only_case
cases:
  .long 1b - cases, 2b - cases
  .long 1b + 1 - cases  // other data
