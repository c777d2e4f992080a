// Complete profiles of code that ships without unwind tables: musl, and the assembly in GMP and libjpeg-turbo.

#include <gmock/gmock.h>

#include <map>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

void expect_complete(const Recording& recording, const std::vector<CallPath>& paths) {
  EXPECT_TRUE(shows_exactly(recording, paths));
  EXPECT_GE(recording.complete * 100, recording.samples * 99) << recording;
}

// The shared library names only what it exports.
std::vector<CallPath> lifetime_paths(const std::string& comm) {
  const std::string nameless = "|libc.so+0x*";
  const std::string start = "_start;libc_start_main_stage2" + nameless;
  return {{comm, start + ";main;sort_numbers;qsort_r|__qsort_r;trinkle" + nameless, "compare;spin"},
          {comm, "__clone" + nameless + ";start" + nameless, "worker;spin"},
          {comm, start + ";exit;__funcs_on_exit" + nameless, "farewell;spin"}};
}

// Puts the names from `original` in a recording of its stripped copy, whose frames are MODULE+0xADDRESS.
Recording with_names_from(const std::string& original, Recording recording) {
  std::map<uint64_t, std::string> functions;
  for (const std::string& line : split(output_of({"nm", "--defined-only", program_path(original)}), '\n')) {
    functions.emplace(std::stoull(line, nullptr, 16), split(line, ' ').at(2));
  }
  for (FoldedStack& stack : recording.stacks) {
    EXPECT_THAT(stack.frames, testing::Not(testing::Contains("spin")));
    for (std::string& frame : stack.frames) {
      if (!frame.starts_with(original + "+0x")) continue;
      frame = std::prev(functions.upper_bound(std::stoull(frame.substr(original.size() + 1), nullptr, 16)))->second;
    }
  }
  return recording;
}

class Musl : public testing::TestWithParam<const char*> {};

TEST_P(Musl, MainAThreadAndAnExitHandlerAreComplete) {
  const Recording recording = Recorder().record({"--", program_path(GetParam())});
  expect_complete(recording, lifetime_paths(GetParam()));
  EXPECT_GE(recording.derived * 100, recording.samples * 95) << recording;
}

TEST_P(Musl, SoTheyAreWithoutSymbols) {
  const Recorder recorder;
  const std::string program = recorder.install(GetParam());
  output_of({"strip", program});
  expect_complete(with_names_from(GetParam(), recorder.record({"--", program})), lifetime_paths(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Tableless, Musl, testing::Values("lifetime_static", "lifetime_shared"),
                         [](const auto& test) { return std::string(test.param); });

// Which routines a library picks depends on the processor, so its inner frames are left open.
TEST(Tableless, GmpsAssemblyIsComplete) {
  const Recording recording = Recorder().record({"--", program_path("big_numbers")});
  expect_complete(recording, {{"big_numbers", from_main, "multiply;__gmpz_mul;..."},
                              {"big_numbers", from_main, "divide;__gmpz_tdiv_q;..."}});
  const uint64_t in_inner_loop =
      samples_under(recording, from_main + ";divide;__gmpz_tdiv_q;__gmpn_div_q;__gmpn_sbpi1_div_q|__gmpn_dcpi1_div_q");
  EXPECT_GT(in_inner_loop * 4, recording.samples) << recording;
  EXPECT_GT(recording.derived * 2, recording.samples) << recording;
}

TEST(Tableless, LibjpegTurbosAssemblyIsComplete) {
  const Recording recording = Recorder().record({"--", program_path("pictures")});
  // Some of the library's entry points end in a tail call to a function that has no name.
  expect_complete(recording, {{"pictures", from_main, "encode;jpeg_*|libjpeg.so*;..."},
                              {"pictures", from_main, "decode;jpeg_*|libjpeg.so*;..."}});
  for (const char* path : {";encode;jpeg_write_scanlines;libjpeg.so*", ";decode;jpeg_read_scanlines;libjpeg.so*"}) {
    EXPECT_GT(samples_under(recording, from_main + path) * 4, recording.samples) << recording;
  }
  EXPECT_GT(recording.derived * 4, recording.samples) << recording;
}

}  // namespace
}  // namespace unspool::test
