#pragma once

/* What the tests need to know of the processor and its libc. */

#include <stdint.h>
#include <ucontext.h>

/* `call_within`: a small hop has made its call within this many bytes of its start. The others index the registers of
 * a context; `base_index` is the one that hop_by_register counts from.
 *
 * GENERATED_HOP keeps a frame record, at the top of its frame. CALL_WITHOUT_TABLE calls its first argument with its
 * second. */
#if defined(__x86_64__)
enum { call_within = 16, context_size = 17, pc_index = 16, sp_index = 15, fp_index = 10, base_index = 11 };
enum { libc_has_tables = 1, has_link_register = 0, has_sframe = 1 };
#define CONTEXT_REGISTERS gregs
#define READ_SP "mov %%rsp, %0"
/* push %rbp; mov %rsp, %rbp; sub $48, %rsp; add $16, %rdi; call *(%rdi); leave; ret */
#define GENERATED_HOP "\x55\x48\x89\xe5\x48\x83\xec\x30\x48\x83\xc7\x10\xff\x17\xc9\xc3"
#define CALL_WITHOUT_TABLE "push $0; mov %rdi, %rax; mov %esi, %edi; call *%rax; pop %rax; ret"

#elif defined(__aarch64__)
enum { call_within = 40, context_size = 33, pc_index = 32, sp_index = 31, fp_index = 29, base_index = 19 };
enum { libc_has_tables = 1, has_link_register = 1, has_sframe = 1 };
#define CONTEXT_REGISTERS regs
#define READ_SP "mov %0, sp"
/* stp x29, x30, [sp, -16]!; mov x29, sp; sub sp, sp, 48; ldr x1, [x0, 16]!; blr x1; mov sp, x29;
 * ldp x29, x30, [sp], 16; ret */
#define GENERATED_HOP                                                \
  "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\xff\xc3\x00\xd1\x01\x0c\x41\xf8" \
  "\x20\x00\x3f\xd6\xbf\x03\x00\x91\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"
#define CALL_WITHOUT_TABLE "str x30, [sp, -16]!; mov x2, x0; mov w0, w1; blr x2; ldr x30, [sp], 16; ret"

#elif defined(__riscv)
enum { call_within = 32, context_size = 32, pc_index = 0, sp_index = 2, fp_index = 8, base_index = 9 };
enum { libc_has_tables = 0, has_link_register = 1, has_sframe = 0 };
#define CONTEXT_REGISTERS __gregs
#define READ_SP "mv %0, sp"
/* addi sp, sp, -48; sd ra, 40(sp); sd s0, 32(sp); addi s0, sp, 48; addi a0, a0, 16; ld a5, 0(a0); jalr a5;
 * ld ra, 40(sp); ld s0, 32(sp); addi sp, sp, 48; ret */
#define GENERATED_HOP "\x79\x71\x06\xf4\x22\xf0\x00\x18\x41\x05\x1c\x61\x82\x97\xa2\x70\x02\x74\x45\x61\x82\x80"
#define CALL_WITHOUT_TABLE \
  "addi sp, sp, -16; sd ra, 8(sp); mv a2, a0; mv a0, a1; jalr a2; ld ra, 8(sp); addi sp, sp, 16; ret"
#endif

#pragma GCC diagnostic push
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#endif

typedef uintptr_t __attribute__((may_alias)) context_word;

static inline context_word* registers_of(ucontext_t* context) {
  void* first = (char*)context + __builtin_offsetof(ucontext_t, uc_mcontext.CONTEXT_REGISTERS);
  return (context_word*)first;
}

#pragma GCC diagnostic pop
