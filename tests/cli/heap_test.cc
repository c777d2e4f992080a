// `record --heap` on programs whose allocations are known.

#include <gmock/gmock.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <csignal>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

using Amounts = std::map<std::string, uint64_t>;

constexpr uint64_t leaked_bytes = 30'100'000;

class Heap : public testing::Test {
 protected:
  Words under(const std::string& option, const std::string& mode) const { return {option, "--", program, mode}; }

  std::string summary_of(const Words& arguments) const {
    const Finished finished = recorder.run(arguments);
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.err;
  }

  // The folder of an ordinary user's recorder has the tool.
  Recorder recorder{User::ordinary, "auto"};
  const std::string program = recorder.install("heap_shapes");
};

// The allocator is preloaded by a wrapper, before the heap sampler.
class HeapOf : public Heap, public testing::WithParamInterface<std::string> {
 protected:
  Words bare(const std::string& mode) const {
    const std::string preload = GetParam() == "glibc" ? "" : GetParam();
    return {"sh", "-c", R"(LD_PRELOAD="$0 $LD_PRELOAD" exec "$@")", preload, program, mode};
  }

  Finished profile(const std::string& option, const std::string& mode) const {
    Words arguments = bare(mode);
    arguments.insert(arguments.begin(), {option, "--"});
    const Finished finished = recorder.run(arguments);
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_THAT(finished.err, AllOf(Not(HasSubstr("cannot be preloaded")), Not(HasSubstr("does not see"))));
    return finished;
  }
};

TEST_P(HeapOf, APlantedPeakAndLeakAreExact) {
  EXPECT_THAT(profile("--heap=all", "planted").err, AllOf(HasSubstr("(heap-peak)"), HasSubstr("explain up to")));
  Amounts peak = recorder.amounts("heap-peak");
  EXPECT_EQ(peak["main"], 100'100'000);
  EXPECT_EQ(peak["spike"], 100'100'000);
  EXPECT_THAT(recorder.amounts("heap-unfreed"), IsSupersetOf(Amounts{{"main", leaked_bytes}, {"leak", leaked_bytes}}));
  EXPECT_EQ(recorder.amounts("heap-bytes")["churn"], 40'000'000);
  EXPECT_THAT(recorder.amounts("heap-calls"), IsSupersetOf(Amounts{{"main", 400'000}, {"churn", 200'000}}));
}

TEST_P(HeapOf, APlantedPeakAndLeakAreWithinSamplingError) {
  profile("--heap", "planted");
  const auto expect_near = [&](const std::string& event, const std::string& function, double truth, double bytes) {
    const double standard_error = truth * std::sqrt((128 << 10) / bytes);
    EXPECT_NEAR(static_cast<double>(recorder.amounts(event)[function]), truth, 6 * standard_error) << event;
  };
  expect_near("heap-peak", "spike", 100.1e6, 100.1e6);
  expect_near("heap-unfreed", "main", leaked_bytes, leaked_bytes);
  expect_near("heap-bytes", "churn", 40e6, 40e6);
  expect_near("heap-calls", "churn", 200'000, 40e6);
}

TEST_P(HeapOf, EveryWayToAllocateAndFreeIsCountedOnce) {
  profile("--heap=all", "family");
  const Amounts blocks = {{"by_calloc", 33},         {"by_realloc", 100'001},    {"by_reallocarray", 77},
                          {"by_aligned_alloc", 128}, {"by_memalign", 129},       {"by_valloc", 130},
                          {"by_strdup", 13},         {"by_new_array", 131},      {"by_new_nothrow", 132},
                          {"by_new_aligned", 192},   {"by_posix_memalign", 133}, {"by_failed_realloc", 134}};
  const Amounts mappings = {{"cut_mapping", 6 * 4096},
                            {"reserve_and_commit", 5 * 4096},
                            {"grow_mapping", 700 * 4096},
                            {"fail_to_grow", 9 * 4096},
                            {"replace_by_file", 2 * 4096}};
  EXPECT_THAT(recorder.amounts("heap-unfreed"), AllOf(IsSupersetOf(blocks), IsSupersetOf(mappings)));
  Amounts calls = recorder.amounts("heap-calls");
  for (const auto& [function, bytes] : blocks) EXPECT_EQ(calls[function], 2) << function;
}

TEST_P(HeapOf, WhatTheAllocatorsOwnFunctionsFreeIsNoLeak) {
  Words arguments = bare("");
  arguments.end()[-2] = recorder.install("own_api");
  arguments.insert(arguments.begin(), {"--heap=all", "--"});
  EXPECT_THAT(summary_of(arguments), Not(HasSubstr("does not see")));
  EXPECT_GE(recorder.amounts("heap-bytes")["hand_over"], 1000);
  EXPECT_LT(recorder.amounts("heap-unfreed")["hand_over"], 1000);
}

TEST_P(HeapOf, ThreadsFreeEachOthersBlocks) {
  profile("--heap=all", "threads");
  EXPECT_EQ(recorder.amounts("heap-unfreed")["pass_around"], 77);
  EXPECT_EQ(recorder.amounts("heap-bytes")["pass_around"], 400'000 * (8 + 77));
}

TEST_P(HeapOf, TheProgramSeesWhatItSeesAlone) {
  const Finished alone = run(bare("observe"));
  ASSERT_THAT(alone.out, HasSubstr("dlerror: clear"));
  EXPECT_EQ(profile("--heap=all", "observe").out, alone.out);
}

INSTANTIATE_TEST_SUITE_P(Allocator, HeapOf,
                         testing::Values("glibc", "libjemalloc.so.2", "libtcmalloc.so.4", "libmimalloc.so.2"),
                         [](const auto& library) { return library.param.substr(0, library.param.find('.')); });

// The children run one after another, and each frees a block of its parent's. One is forked without libc.
TEST_F(Heap, EachProcessOwnsWhatItAllocates) {
  summary_of(under("--heap=all", "processes"));
  EXPECT_THAT(recorder.amounts("heap-unfreed"),
              IsSupersetOf(Amounts{
                  {"hold_in_parent", 5'000'000}, {"hold_in_child", 21'000'000}, {"hold_after_exec", 9'000'000}}));
  EXPECT_THAT(recorder.amounts("heap-peak"),
              IsSupersetOf(Amounts{{"main", 14'000'000}, {"hold_after_exec", 9'000'000}}));
}

TEST_F(Heap, ADaemonTakesOverItsParentsBlocks) {
  summary_of(under("--heap=all", "daemon"));
  Amounts unfreed = recorder.amounts("heap-unfreed");
  EXPECT_EQ(unfreed["hold_in_parent"], 5'000'000);
  EXPECT_EQ(unfreed["main"], 12'000'000);
  EXPECT_EQ(recorder.amounts("heap-bytes")["hold_in_parent"], 15'000'000);
}

TEST_F(Heap, ASeccompFilterKillsNobodyAndShowsNoFalseLeak) {
  const std::string confined = recorder.install("confined");
  for (const char* way : {"prctl", "seccomp"}) {
    EXPECT_THAT(summary_of({"--heap=all", "--", confined, way}), HasSubstr("a seccomp filter"));
    EXPECT_EQ(recorder.amounts("heap-peak")["before_filter"], 5'000'000);
    EXPECT_EQ(recorder.amounts("heap-unfreed")["before_filter"], 0);
  }
}

TEST_F(Heap, SanitizersGiveTheirOwnVerdicts) {
  const std::string source = recorder.folder().write(
      "leak.c",
      "#include <stdlib.h>\n"
      "void* volatile kept; __attribute__((noipa)) void known(void) { kept = malloc(77); kept = 0; }\n"
      "int main(void) { known(); known(); }");
  recorder.folder().write("known", "leak:^known$\n");
  for (const char* sanitizer : {"-fsanitize=thread", "-fsanitize=address"}) {
    output_of({"gcc", sanitizer, source, "-o", recorder.folder() / "leak"});
    summary_of({"--heap=all", "--", "env", "-i", "LSAN_OPTIONS=suppressions=known", "./leak"});
    EXPECT_EQ(recorder.amounts("heap-unfreed")["known"], 2 * 77) << sanitizer;
  }
}

TEST_F(Heap, APluginHasItsOwnNewAndItsOwnNames) {
  const std::string first = recorder.install("first_leak.so");
  summary_of({"--heap=all", "--", recorder.install("heap_host"), first, recorder.install("other_leak.so"), first});
  EXPECT_THAT(recorder.amounts("heap-unfreed"), IsSupersetOf(Amounts{{"first_leak", 2 * 1111}, {"other_leak", 2222}}));
}

TEST_F(Heap, AKilledProgramLosesNothing) {
  EXPECT_EQ(recorder.run(under("--heap=all", "killed")).status, 128 + SIGKILL);
  EXPECT_EQ(recorder.amounts("heap-unfreed")["leak"], leaked_bytes);
}

TEST_F(Heap, AKilledRecorderLeavesWhatWasLiveAndLetsTheProgramFinish) {
  Process recording = recorder.start(under("--heap=all", "wait"));
  recording.await_output("ready");
  const Launch reader = {.folder = recorder.launch().folder, .user = recorder.launch().user};
  recording.await([&] {
    usleep(100'000);
    return run({recorder.command({})[0], "report", "--event", "heap-unfreed", "--format", "folded"}, reader)
               .out.find(";leak 30100000\n") != std::string::npos;
  });
  recording.signal(SIGKILL);
  // The program outlives its recorder, and writes to the same pipe.
  for (int naps = 0; naps < 3000 && !recording.finish().out.ends_with("done\n"); ++naps) usleep(10'000);
  EXPECT_THAT(recording.finish().out, HasSubstr("done"));
  EXPECT_EQ(recorder.amounts("heap-peak")["leak"], leaked_bytes);
}

TEST_F(Heap, AStoppedRecorderHoldsNobodyUpAndShowsNoFalseLeak) {
  Process recording = recorder.start(under("--heap=all", "wait"));
  recording.await_output("ready");
  recording.signal(SIGSTOP);
  recording.send("x");
  recording.await_output("done");
  recording.signal(SIGCONT);
  EXPECT_THAT(recording.finish().err, HasSubstr("The recorder was stopped"));
  EXPECT_EQ(recorder.amounts("heap-unfreed")[""], 0);
  EXPECT_EQ(recorder.amounts("heap-peak")["leak"], leaked_bytes);
}

TEST_F(Heap, TheFileHasFewRowsAndTheLevelsOverTime) {
  summary_of(under("--heap=all", "planted"));
  const auto query = [&](const std::string& sql) {
    return std::stoull(output_of({"sqlite3", "-readonly", "unspool.db", sql}, recorder.launch()));
  };
  EXPECT_LE(query("SELECT count(*) FROM samples"), 20 + 10 * query("SELECT count(*) FROM memory"));
  EXPECT_EQ(query("SELECT max(blocks + mappings) FROM memory"), recorder.amounts("heap-peak")[""]);
}

TEST_F(Heap, ASampleTakesLittleOfItsStack) {
  const Finished finished = recorder.run(under("--heap=all", "fiber"));
  EXPECT_LT(std::stoi(finished.out), 3 << 10);
  EXPECT_EQ(recorder.amounts("heap-unfreed")["on_fiber"], 1 << 20);
}

TEST_F(Heap, WhatCannotBeProfiledIsRefusedWithTheWayOut) {
  EXPECT_THAT(recorder.run({"--heap", "--", recorder.install("bfd_static")}),
              testing::FieldsAre(2, "", AllOf(HasSubstr("statically linked"), HasSubstr("-e page-faults"))));
  EXPECT_THAT(recorder.run({"--heap", "-p", std::to_string(getpid())}).err, HasSubstr("-e page-faults"));
  EXPECT_THAT(recorder.run({"--heap=some", "--", "true"}).err, HasSubstr("--heap=all"));
  EXPECT_THAT(recorder.run({"--heap", "--off-cpu", "--", "true"}).err, HasSubstr("leave out"));
}

}  // namespace
}  // namespace unspool::test
