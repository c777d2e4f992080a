#include <fcntl.h>

#include <cstdlib>
#include <memory>

#include "report/reported.h"
#include "report/store_example.h"
#include "support/failure.h"

namespace unspool::report {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Pprof : public Reported {
 protected:
  // What Go's pprof prints, with each run of spaces as one.
  std::string pprof(std::vector<std::string> arguments, const std::string& path = "") {
    arguments.insert(arguments.begin(), {"go", "tool", "pprof", "-unit=ms", "-nodefraction=0"});
    arguments.push_back(path.empty() ? save("pprof") : path);
    const test::Finished finished = test::run(arguments, {.environment = {"HOME=" + folder.path()}});
    EXPECT_EQ(finished.status, 0) << finished;
    std::string out = finished.out;
    out.erase(std::unique(out.begin(), out.end(), [](char a, char b) { return a == ' ' && b == ' '; }), out.end());
    return out;
  }
};

TEST_F(Pprof, HasStacksWithTheirThreadsAndDoubts) {
  add(5, "app", {"main", "parse"});
  add(2, "worker", {{"run", Method::frame_pointer}, "parse"}, Ending::stack_unreadable);
  add(1, "worker", {}, Ending::not_recorded);
  const std::string traces = pprof({"-traces"});
  EXPECT_THAT(traces, HasSubstr("File: app\napp --fast\nType: cpu\n"));
  EXPECT_THAT(traces, HasSubstr(" thread: app\n pid: 1\n tid: 1\n 5ms parse\n main\n-"));
  EXPECT_THAT(traces, HasSubstr(" thread: worker\n unwind: guessed\n pid: 1\n tid: 2\n"
                                " 2ms parse\n run\n [incomplete: stack cut]\n-"));
  EXPECT_THAT(traces, HasSubstr(" 1ms [incomplete: no stack recorded]\n-"));
}

TEST_F(Pprof, SubtractsABaseThatIsScaledToTheProfilesHostTime) {
  test::StoreExample now(6, 2);
  now.fill(0, 6, 1000, {"steady"});
  now.fill(0, 6, 600, {"slower"});
  test::StoreExample old(36, 7);
  old.fill(0, 36, 3500, {"steady"});
  old.fill(0, 36, 700, {"slower"});
  const std::string path = folder / "rates.pb.gz";
  write_report(now.views("pprof", &old), "pprof", {}, path);
  EXPECT_THAT(pprof({"-top"}, path), testing::AllOf(HasSubstr("Rates per host are compared"), Not(HasSubstr("steady")),
                                                    ContainsRegex("\n 24000ms [^\n]* slower")));
  EXPECT_THAT(pprof({"-top", "-sample_index=samples", "-unit=minimum"}, path), ContainsRegex("\n 2400 [^\n]* slower"));
}

TEST_F(Pprof, HasNoAddressOfTheKernels) {
  add(1, "app", {"main", {"schedule", Method::kernel}, {"", Method::kernel}});
  profile().frames[1].offset = 0xffffffff81234560;
  profile().frames[2].offset = 0xffffffff81234570;
  profile().frames[2].function = profile::no_id;
  EXPECT_THAT(pprof({"-raw"}), testing::AllOf(HasSubstr("schedule"), Not(HasSubstr("812345"))));
}

TEST_F(Pprof, HasLinesInlinedCallsAndLinkTimeAddresses) {
  profile().modules[0].segments = {{0, 0x1000, 0x400000}};
  profile().modules[0].build_id = "abcd";
  add_with_lines(3, {{{"main", 12}}, {{"work", 15}, {"leaf", 11}}});
  EXPECT_THAT(pprof({"-traces", "-addresses"}),
              HasSubstr(" 3ms 0000000000400001 leaf /src/leaf.c:11 (inline)\n 0000000000400001 work /src/work.c:15\n"
                        " 0000000000400000 main /src/main.c:12\n"));
  EXPECT_THAT(pprof({"-raw"}), HasSubstr("1: 0x400000/0x401000/0x0 /bin/app abcd [FN]"));
}

TEST_F(Pprof, KeepsWaitsApartFromCpuTime) {
  add(5, "app", {"main"});
  add_wait(4'000'000'000, {"main", "sleep"});
  EXPECT_THAT(pprof({"-top", "-sample_index=cpu"}), HasSubstr("100% of 5ms total"));
  EXPECT_THAT(pprof({"-top", "-sample_index=off_cpu"}), HasSubstr("100% of 4000000000ms total"));
  EXPECT_THAT(pprof({"-top"}), testing::AllOf(HasSubstr("Type: wall"), HasSubstr("100% of 4000000005ms total")));
}

TEST_F(Pprof, HasWeightsInTheUnitOfTheirEvent) {
  add_unequal_weights();
  EXPECT_THAT(pprof({"-raw"}),
              testing::AllOf(HasSubstr("samples/count page-faults/count\n 1 900:"), Not(HasSubstr("nanoseconds"))));
  EXPECT_THAT(pprof({"-top"}),
              ContainsRegex("Type: page-faults\n.* 900[a-z]* 90.00% heavy\n.* 100[a-z]* 10.00% light\n"));
  EXPECT_THAT(pprof({"-top", "-sample_index=samples"}), ContainsRegex(" 9[a-z]* 90.00% light\n"));
}

TEST_F(Pprof, NeverSubtractsAnotherEvent) {
  add(1, "app", {"main"});
  make_base();
  add_unequal_weights();
  EXPECT_THAT([&] { save("pprof"); }, testing::ThrowsMessage<Failure>(HasSubstr("not of page-faults and cpu-clock")));
}

TEST_F(Pprof, CountsTheTimeOfNestedCallsOnce) {
  add_calls({"main", "outer"}, {10'000'000});
  const profile::Sample outer = profile().samples.back();
  add_calls({"inner"}, {3'000'000, 4'000'000});
  const profile::FrameId call_site = builder.frame(0, 1000);
  profile().frames[call_site].function = builder.function(0, "outer");
  const profile::StackId in_outer = builder.stack({profile().stacks[outer.stack].callers, call_site, Method::dwarf});
  for (profile::Sample* sample : {&profile().samples[1], &profile().samples[2]}) {
    sample->thread = outer.thread;
    sample->stack = builder.stack({in_outer, profile().stacks[sample->stack].frame});
  }
  EXPECT_THAT(pprof({"-top"}), testing::AllOf(HasSubstr("Type: wall"), HasSubstr(" 7ms 70.00% inner\n"),
                                              HasSubstr(" 3ms 30.00% 100% 10ms 100% outer\n")));
  EXPECT_THAT(pprof({"-top", "-sample_index=calls"}), ContainsRegex(" 2[a-z]* 66.67% inner\n"));
}

TEST_F(Pprof, SubtractsTheBase) {
  add(8, "app", {"main", "old"});
  add(2, "app", {"main", "both"});
  make_base();
  add(5, "app", {"main", "both"});
  EXPECT_THAT(pprof({"-top"}), testing::AllOf(HasSubstr("of 10ms total"), HasSubstr(" -8ms 80.00% old\n"),
                                              HasSubstr(" 3ms 30.00% both\n")));
}

TEST_F(Pprof, NamesStayText) {
  profile().run.target = profile().modules[0].path = hostile_name;
  add(1, hostile_name, {hostile_name});
  const std::string traces = pprof({"-traces"});
  EXPECT_THAT(traces, HasSubstr(std::string(" thread: ") + hostile_name_as_text + "\n"));
  EXPECT_THAT(traces, HasSubstr(std::string(" 1ms ") + hostile_name_as_text + "\n"));
  EXPECT_THAT(traces, Not(HasSubstr("\033")));
}

// Its stacks take 20 MB.
TEST_F(Pprof, SpansSeveralGzipMembers) {
  add(1, "app", std::vector<Call>(2000, "deep"));
  profile::Sample sample = profile().samples.back();
  for (uint32_t tid = 2; tid <= 5000; ++tid) {
    sample.thread = builder.thread({1, tid, "app"});
    profile().samples.push_back(sample);
  }
  EXPECT_THAT(pprof({"-tags"}), HasSubstr("thread: Total 5000.0ms"));
  // A member ends in its size, of which this is the top byte: the last member holds under 16 MiB.
  EXPECT_EQ(test::contents_of(folder / "pprof").back(), 0);
}

TEST_F(Pprof, RefusesATerminal) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> terminal(fdopen(posix_openpt(O_RDWR | O_NOCTTY), "w"),
                                                                 std::fclose);
  ASSERT_NE(terminal, nullptr);
  EXPECT_THAT([&] { print_pprof(profile(), terminal.get()); }, testing::ThrowsMessage<Failure>(HasSubstr("-o ")));
}

}  // namespace
}  // namespace unspool::report
