#include "unwind/follow_code.h"

#include <gtest/gtest.h>

#include "audit/check/row_text.h"
#include "harness/bytes.h"
#include "unwind/arch/x86_64/traits.h"

namespace unspool::test {
namespace {

constexpr uint64_t start = 0x1000;

// The confidence and the row at `offset`, with `depth` bytes between sp and an aligned CFA. Lost registers are left
// out.
std::string follow(const Bytes& code, uint64_t offset, uint64_t depth, bool interrupted = true) {
  Row row;
  const Frame frame = {start + offset, 0x8000 - depth, 0, Method::context, interrupted};
  const Confidence confidence = follow_code<X86_64>(region_of(code, start), frame, thorough_search, row);
  if (confidence == Confidence::none) return "none";
  for (unsigned column = 0; column < X86_64::rip; ++column) {
    if ((X86_64::callee_saved >> column & 1) == 0) row.unset(column);
  }
  constexpr const char* names[] = {"", "weak ", "guessed ", "likely ", "certain "};
  return names[static_cast<int>(confidence)] + check::row_text(EM_X86_64, row);
}

TEST(FollowCode, ThroughAPrologueAndAnEpilogue) {
  const Bytes code =
      hex("53"          //  0 push %rbx
          "4883ec10"    //  1 sub $16,%rsp
          "4889fb"      //  5 mov %rdi,%rbx
          "e800100000"  //  8 call
          "4883c410"    // 13 add $16,%rsp
          "5b"          // 17 pop %rbx
          "c3");        // 18 ret
  EXPECT_EQ(follow(code, 0, 8), "likely cfa=rsp+8 ra=[cfa-8]");
  EXPECT_EQ(follow(code, 1, 16), "likely cfa=rsp+16 rbx=[cfa-16] ra=[cfa-8]");
  EXPECT_EQ(follow(code, 13, 32, false), "certain cfa=rsp+32 rbx=[cfa-16] ra=[cfa-8]");
  EXPECT_EQ(follow(code, 17, 16), "certain cfa=rsp+16 rbx=[cfa-16] ra=[cfa-8]");
  EXPECT_EQ(follow(code, 18, 8), "certain cfa=rsp+8 ra=[cfa-8]");
}

TEST(FollowCode, ThroughAllocaAndLeave) {
  const Bytes code =
      hex("55"      // 0 push %rbp
          "4889e5"  // 1 mov %rsp,%rbp
          "4829fc"  // 4 sub %rdi,%rsp
          "c9"      // 7 leave
          "c3");    // 8 ret
  EXPECT_EQ(follow(code, 0, 8), "certain cfa=rsp+8 ra=[cfa-8]");
  EXPECT_EQ(follow(code, 1, 16), "certain cfa=rsp+16 rbp=[cfa-16] ra=[cfa-8]");
  EXPECT_EQ(follow(code, 4, 16), "certain cfa=rbp+16 rbp=[cfa-16] ra=[cfa-8]");
}

TEST(FollowCode, ThroughARealignedFrame) {
  const Bytes code =
      hex("4c8d542408"  //  0 lea 8(%rsp),%r10
          "4883e4c0"    //  5 and $-64,%rsp
          "41ff72f8"    //  9 push -8(%r10)
          "55"          // 13 push %rbp
          "4889e5"      // 14 mov %rsp,%rbp
          "4152"        // 17 push %r10
          "4829fc"      // 19 sub %rdi,%rsp
          "4c8b55f8"    // 22 mov -8(%rbp),%r10
          "c9"          // 26 leave
          "498d62f8"    // 27 lea -8(%r10),%rsp
          "c3");        // 31 ret
  EXPECT_EQ(follow(code, 0, 8), "certain cfa=rsp+8 ra=[cfa-8]");
  EXPECT_EQ(follow(code, 9, 64), "certain cfa=r10+0 ra=[cfa-8]");
  EXPECT_EQ(follow(code, 19, 88), "certain cfa=[rbp-8]+0 rbp=[rbp+0] ra=[cfa-8]");
}

TEST(FollowCode, ThroughTheLazyPltOfLld) {
  const Bytes code =
      hex("ff3500200000"  //  0 push GOT+8
          "ff2500200000"  //  6 jmp *GOT+16
          "0f1f4000"      // 12 nop
          "ff2500200000"  // 16 jmp *slot
          "6800000000"    // 22 push $0
          "e9e0ffffff");  // 27 jmp 0
  for (const auto& [offset, depth] : {std::pair{16, 8}, {22, 8}, {27, 16}, {0, 16}, {6, 24}}) {
    EXPECT_EQ(follow(code, offset, depth), "certain cfa=rsp+" + std::to_string(depth) + " ra=[cfa-8]");
  }
}

TEST(FollowCode, ThroughTheLazyPltOfMold) {
  const Bytes code =
      hex("f30f1efa"        //  0 endbr64
          "4153"            //  4 push %r11
          "ff3500200000"    //  6 push GOT+8
          "ff2500200000"    // 12 jmp *GOT+16
          "41bb00000000"    // 18 mov $0,%r11d
          "ff2500200000");  // 24 jmp *slot
  for (const auto& [offset, depth] : {std::pair{18, 8}, {24, 8}, {0, 8}, {4, 8}, {6, 16}, {12, 24}}) {
    EXPECT_EQ(follow(code, offset, depth), "certain cfa=rsp+" + std::to_string(depth) + " ra=[cfa-8]");
  }
}

TEST(FollowCode, OutOfALoopThatProbesTheStack) {
  const Bytes code =
      hex("4c8d9c240000ffff"  //  0 lea -0x10000(%rsp),%r11
          "4881ec00100000"    //  8 sub $0x1000,%rsp
          "48830c2400"        // 15 orq $0,(%rsp)
          "4c39dc"            // 20 cmp %r11,%rsp
          "75ef"              // 23 jne 8
          "4881c400000100"    // 25 add $0x10000,%rsp
          "c3");              // 32 ret
  EXPECT_EQ(follow(code, 0, 8), "certain cfa=rsp+8 ra=[cfa-8]");
  for (const int offset : {8, 15, 20, 23}) {
    EXPECT_EQ(follow(code, offset, 0x3008), "certain cfa=r11+65544 ra=[cfa-8]") << offset;
  }
}

TEST(FollowCode, NotPastACallThatNeverReturns) {
  const Bytes code =
      hex("4883ec18"    //  0 sub $24,%rsp
          "e800100000"  //  4 call abort
          "31c0"        //  9 xor %eax,%eax, in the next function
          "c3");        // 11 ret
  EXPECT_EQ(follow(code, 4, 32), "none");
  EXPECT_EQ(follow(code, 9, 32, false), "none");
  EXPECT_EQ(follow(hex("ebfe"), 0, 8), "none");  // jmp 0
}

TEST(FollowCode, IntoASwitchOrOutByATailCall) {
  const Bytes code =
      hex("4801d0"  // 0 add %rdx,%rax
          "ffe0"    // 3 jmp *%rax
          "5b"      // 5 pop %rbx
          "ffe1");  // 6 jmp *%rcx
  EXPECT_EQ(follow(code, 0, 16), "guessed cfa=rsp+16 rbx=[cfa-16] ra=[cfa-8]");
  EXPECT_EQ(follow(code, 5, 16), "likely cfa=rsp+16 rbx=[cfa-16] ra=[cfa-8]");
}

}  // namespace
}  // namespace unspool::test
