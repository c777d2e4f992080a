/* These are hints, which do nothing on a processor without branch protection. */
#define LANDING_PAD hint 34 /* bti c */
#define SIGN_LINK hint 25   /* paciasp */
#define CHECK_LINK hint 29  /* autiasp */

#define FRAME_SIZE 304
#define REGISTERS 16
#define VALUE(number) (REGISTERS + 8 + 8 * number)

#include "library/assembly.inc"

.macro with_callers_registers name, target
function \name
  mov x9, sp
  mov x10, x30
#ifdef __ARM_FEATURE_PAC_DEFAULT
  SIGN_LINK
  .cfi_negate_ra_state
#endif
  stp x29, x30, [sp, -FRAME_SIZE]!
  .cfi_def_cfa_offset FRAME_SIZE
  .cfi_offset x29, -FRAME_SIZE
  .cfi_offset x30, 8 - FRAME_SIZE
  mov x11, 0x3ff80000
  orr x11, x11, 0x180000000
  str x11, [sp, REGISTERS]
  stp x19, x20, [sp, VALUE(19)]
  stp x21, x22, [sp, VALUE(21)]
  stp x23, x24, [sp, VALUE(23)]
  stp x25, x26, [sp, VALUE(25)]
  stp x27, x28, [sp, VALUE(27)]
  str x29, [sp, VALUE(29)]
  stp x9, x10, [sp, VALUE(31)]
  mov x29, sp
  add x4, sp, REGISTERS
  bl \target
  ldp x29, x30, [sp], FRAME_SIZE
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
#ifdef __ARM_FEATURE_PAC_DEFAULT
  CHECK_LINK
  .cfi_negate_ra_state
#endif
  ret
end \name
.endm

  entry_points

function unspool_local_syscall
  mov x8, x6
  svc 0
  ret
end unspool_local_syscall

function unspool_local_call_on_stack
#ifdef __ARM_FEATURE_PAC_DEFAULT
  SIGN_LINK
  .cfi_negate_ra_state
#endif
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
#ifdef __ARM_FEATURE_PAC_DEFAULT
  CHECK_LINK
  .cfi_negate_ra_state
#endif
  ret
end unspool_local_call_on_stack

  .hidden unspool_local_vector_length
function unspool_local_vector_length
  tbz x0, 22, 1f   /* HWCAP_SVE */
  .inst 0x04e0e3e0 /* cntd x0 */
  ret
1:
  mov x0, 0
  ret
end unspool_local_vector_length

  .section .rodata
  .globl unspool_local_signal_return
  .hidden unspool_local_signal_return
  .p2align 2
unspool_local_signal_return:
  mov x8, 139 /* rt_sigreturn */
  svc 0

/* The linker marks its output as protected only if every input says that it is. */
#if defined(__ARM_FEATURE_BTI_DEFAULT) || defined(__ARM_FEATURE_PAC_DEFAULT)
  .section .note.gnu.property, "a", %note
  .p2align 3
  .word 4, 16, 5 /* the sizes of the name and the property; NT_GNU_PROPERTY_TYPE_0 */
  .asciz "GNU"
  .word 0xc0000000, 4, 3, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */
#endif
