// Assembler macros. An `fde` is a function with an entry in the table; a `bare` one has none.

.macro bare name
  .type \name, @function
\name:
.endm

.macro end_bare name
  .size \name, . - \name
.endm

.macro fde name
  bare \name
  .cfi_startproc
.endm

.macro end name
  .cfi_endproc
  end_bare \name
.endm

.macro save reg
  push \reg
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \reg, 0
.endm

.macro reload reg
  pop \reg
  .cfi_adjust_cfa_offset -8
  .cfi_restore \reg
.endm

.macro grow size
  sub $\size, %rsp
  .cfi_adjust_cfa_offset \size
.endm

.section .note.GNU-stack, "", @progbits
.text
