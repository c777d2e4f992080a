// Without its limit, each of the large files here would take minutes or gigabytes.

#include "limits/confined.h"

namespace unspool::test {
namespace {

using Tables = Confined;

// For .eh_frame, with absolute addresses. `letters` and `data` are its augmentation.
std::string cie(const std::string& more = "", const std::string& letters = "zR", const std::string& data = "4") {
  return "cie: .long 2f-1f; 1: .long 0; .byte 1; .asciz \"" + letters + "\"; .byte 1,0x78,16, 4f-3f; 3: .byte " + data +
         "; 4: .byte 0x0c,7,8, 0x90,1\n" + more + "\n.balign 4; 2:\n";
}

// `rest` is the augmentation data with its length, then the instructions.
std::string fde(const std::string& start, const std::string& size, const std::string& rest = ".byte 0") {
  return ".long 2f-1f; 1: .long .-cie; .quad " + start + "," + size + "\n" + rest + "\n.balign 4; 2:\n";
}

// The text may use `n`, which counts from 0.
std::string times(int count, const std::string& text) {
  return "n=0\n.rept " + std::to_string(count) + "\n" + text + "\nn=n+1\n.endr\n";
}

const std::string many_returns = ".fill 20000,1,0xc3";
const std::string refusal = "cannot be checked: too many entries of its .eh_frame lead to the same code or tables";

TEST_F(Tables, ACieHasAtMostAKilobyteOfInstructions) {
  for (const char* letters : {"zR", "zRG"}) {
    const std::string fitting = program("ret", ".eh_frame", cie(".skip 1000", letters) + fde("_start", "1"));
    expect(tool({"check", fitting}), 0, "1 agree");
    const std::string path =
        program(many_returns, ".eh_frame", cie(".skip 4000000", letters) + times(20000, fde("_start+n", "1")));
    const std::string message = "its CIE is missing, damaged, too long";
    expect(tool({"check", path}), 1, message);
    expect(tool({"tables", path}), 0, message);
    expect(tool({"tables", "--stats", path}), 0, message);
  }
}

TEST_F(Tables, RememberedStatesNest64Deep) {
  const auto nested = [&](const std::string& depth) {
    return program("ret", ".eh_frame", cie() + fde("_start", "1", ".byte 0; .fill " + depth + ",1,0x0a"));
  };
  expect(tool({"check", nested("64")}), 0, "1 agree");
  expect(tool({"check", nested("65")}), 0, "nest too deeply");
  expect(tool({"tables", nested("4000000")}), 0, "nest too deeply");
}

TEST_F(Tables, AnExpressionHas1024StepsAnd16Values) {
  const auto convert = [&](const std::string& first) {
    const std::string cfa = ".byte 0, 0x0f; .uleb128 6f-5f; 5: " + first + "; .byte 0x77,8; 6:";  // then rsp+8
    return tool(
        {"tables", "--write-sframe", folder_ / "copy", program("ret", ".eh_frame", cie() + fde("_start", "1", cfa))});
  };
  for (const char* fitting : {".fill 1023,1,0x96", ".fill 15,1,0x30"}) expect(convert(fitting), 0, "1 functions");
  for (const char* beyond : {".fill 1024,1,0x96", ".fill 16,1,0x30", ".byte 0x2f,0xfd,0xff"}) {
    expect(convert(beyond), 2, "the CFA is an expression");
  }
}

TEST_F(Tables, AHugeExpressionIsNotSpelledOutInEveryRow) {
  const std::string rows = ".byte 0, 0x0f; .uleb128 1000000; .fill 1000000,1,0x96; .fill 5000,1,0x41";
  expect(tool({"tables", program(many_returns, ".eh_frame", cie() + fde("_start", "20000", rows))}), 0, "9696...)");
}

TEST_F(Tables, EntriesMayNotAllLieInsideOneAnother) {
  const std::string reaching_the_end = ".long end-1f; 1: .long .-cie; .quad _start+n,1; .long 0";
  const std::string path =
      program(many_returns, ".eh_frame", cie() + times(20000, reaching_the_end) + ".skip 100000; end: .long 0");
  expect(tool({"check", path}), 1, "too many lie inside one another");
  expect(tool({"tables", path}), 0, "too many lie inside one another");
}

TEST_F(Tables, SframeFunctionsMayNotAllShareTheirRows) {
  const auto sharing = [&](int functions) {
    const std::string header = ".short 0xdee2; .byte 2,5,3,0,-8,0; .long " + std::to_string(functions) +
                               ",20000,end-rows,0,rows-index; index:\n";
    return program(many_returns, ".sframe",
                   header + times(functions, ".long _start-.,20000,0,20000; .byte 1,0,0,0") + "rows:\n" +
                       times(20000, ".short n; .byte 3,8") + "end:");
  };
  expect(tool({"tables", sharing(2)}), 0, "cfa=rsp+8");
  const std::string path = sharing(20000);
  expect(tool({"tables", path}), 0, "too many functions that share their rows");
  expect(tool({"check", path}), 1, "too many functions that share their rows");
}

TEST_F(Tables, RepeatedSframeRowsAreCounted) {
  const std::string table =
      ".short 0xdee2; .byte 2,5,3,0,-8,0; .long 1,50000,300000,0,20\n"
      ".long _start-.,1000001,0,50000; .byte 0x12,1,0,0\n" +
      times(50000, ".long 2000000; .byte 3,8");
  expect(tool({"check", program(".fill 1000001,1,0xc3", ".sframe", table)}), 0, "out of range");
}

TEST_F(Tables, CheckRefusesEntriesThatAllCoverTheSameCode) {
  const std::string unreached = "ret; .skip 1000000,0x06";
  expect(tool({"check", program(unreached, ".eh_frame", cie() + times(20000, fde("_start", "1000001")))}), 2, refusal);
}

TEST_F(Tables, CheckRefusesEntriesThatAllLeadToOnePart) {
  const std::string code = times(20000, ".byte 0xe9; .long part+1-.-4") + "part: ret; ret";
  const std::string table = cie() + times(20000, fde("_start+5*n", "5")) + fde("part", "2", ".skip 1000000");
  expect(tool({"check", program(code, ".eh_frame", table)}), 2, refusal);
}

TEST_F(Tables, CheckRefusesEntriesThatAllShareOneExceptionTable) {
  const std::string code = many_returns + "; sites: .byte 0xff,0xff,1; .uleb128 1000000; .skip 1000000";
  const std::string table = cie("", "zLR", "4,4") + times(20000, fde("_start+n", "1", ".byte 8; .quad sites"));
  expect(tool({"check", program(code, ".eh_frame", table)}), 2, refusal);
}

TEST_F(Tables, CheckRefusesEntriesThatAllStartInOneRunOfPadding) {
  const std::string padding = times(50000, ".quad 0x841f0f");  // no-ops of 8 bytes
  expect(tool({"check", program(padding, ".eh_frame", cie() + times(20000, fde("_start+8*n", "8")))}), 2, refusal);
}

TEST_F(Tables, CheckRefusesJumpsThatAllShareOneHugeTable) {
  const std::string jump = "cmp $65535,%edi; ja 1f; mov %edi,%edi; jmp *cases(,%rdi,8); 1:";
  const std::string code = ".cfi_startproc\n" + times(20000, jump) +
                           "last: ret; .cfi_endproc; .section .rodata; cases:\n" + times(65536, ".quad last");
  expect(tool({"check", program(code)}), 2, refusal);
}

TEST_F(Tables, ASectionMayNotClaimTooMuch) {
  const std::string message = ".debug_frame is damaged, or too large to decompress";
  expect(tool({"tables", program_with_packed(".zdebug_frame", 100'000, 1'000'000'000)}), 0, message);
  expect(tool({"check", program_with_packed(".zdebug_frame", 2'000'000, 2'000'000'000)}), 1, message);
}

TEST_F(Tables, AFileHasAtMost256Segments) {
  std::string bytes = contents_of(program(many_returns));
  bytes.replace(56, 2, "\1\1");  // e_phnum
  expect(tool({"check", folder_.write("many", bytes)}), 2, "257 segments, and unspool reads at most 256");
}

}  // namespace
}  // namespace unspool::test
