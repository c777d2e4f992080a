#include "limits/confined.h"

namespace unspool::test {
namespace {

class Stacks : public Confined {
 protected:
  // A program that waits under `depth` frames of descend, whose table starts with `directives`.
  std::string descending(int depth, const std::string& directives = "") const {
    return program(".cfi_startproc; .cfi_undefined rip; mov $" + std::to_string(depth) + R"(,%ebx
        call descend; ud2; .cfi_endproc
        .type descend,@function; descend: .cfi_startproc; )" +
                   directives + R"(
        dec %ebx; jz 1f; call descend; ret
        1: mov $1,%eax; mov $1,%edi; mov $word,%esi; mov $7,%edx; syscall  # write
        mov $34,%eax; syscall; ret                                         # pause
        .cfi_endproc; .size descend,.-descend
        word: .ascii "waiting")");
  }

  static Finished stack_of(const std::string& path) {
    Process target({path});
    target.await_output("waiting");
    return tool({"stack", std::to_string(target.pid())});
  }

  // Moves the program's symbols to .gnu_debugdata, with zeros after them.
  static void pack_symbols(const std::string& path, const std::string& size) {
    output_of({"sh", "-ec", R"(objcopy --only-keep-debug "$0" "$0.names"; truncate -s "$1" "$0.names"; xz -0f "$0.names"
                               objcopy --strip-all --add-section .gnu_debugdata="$0.names.xz" "$0")",
               path, size});
  }
};

TEST_F(Stacks, Have32768Frames) {
  const Finished fitting = stack_of(descending(32000));
  expect(fitting, 0, "_start");
  EXPECT_EQ(fitting.out.find("depth limit"), std::string::npos);
  expect(stack_of(descending(200'000)), 0, "depth limit");
}

TEST_F(Stacks, AreMarkedWhereAnExpressionIsEndless) {
  expect(stack_of(descending(3, ".cfi_escape 0x0f,3,0x2f,0xfd,0xff")), 0, "[incomplete: bad unwind table]");
}

TEST_F(Stacks, GetNoNamesFromPackedSymbolsThatGrowTooMuch) {
  pack_symbols(descending(1), "100K");
  expect(stack_of(folder_ / "program"), 0, "descend");
  pack_symbols(descending(1), "8M");
  const Finished beyond = stack_of(folder_ / "program");
  expect(beyond, 0, "program+0x");
  EXPECT_EQ(beyond.out.find("descend"), std::string::npos);
}

}  // namespace
}  // namespace unspool::test
