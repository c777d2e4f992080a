// `unspool convert` to a perf.data, judged by perf.

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "collect/real_recording.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const Words dumps = {"-e", "cpu-clock", "--call-graph", "dwarf"};

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

// With the reason, for those that are incomplete.
Counts marked_stacks(const std::string& file) {
  Counts counts;
  for (const FoldedStack& stack : our_stacks(file))
    counts[stack.comm + ";" + stack.incomplete + ";" + joined(stack.frames)] += stack.count;
  return counts;
}

std::string without_stacks(const std::string& file) {
  return output_of({"perf", "script", "-i", file, "--ns", "--hide-call-graph", "--show-task-events",
                    "--show-mmap-events", "-F", "comm,pid,tid,time,period,event,ip"});
}

class Chains : public RealRecording {
 protected:
  std::string convert(const std::string& file, const Words& options = {}) const {
    const std::string output = folder_ / "chains.data";
    output_of(Words{tool_path(), "convert", file, "-o", output} + options);
    return output;
  }

  // For long_calls.
  static void expect_known_path(const std::string& chains) {
    const Counts all = counts_of(perf_samples(chains));
    const Counts under_main = from_frame("main", from_frame("_start", all));
    EXPECT_GT(total(under_main), 100);
    for (const std::string leaf : {"ask_kernel", "spin"}) {
      EXPECT_GT(total(from_frame(leaf, all)), 0) << leaf;
      EXPECT_EQ(total(from_frame("main;outer;middle;" + leaf, under_main)), total(from_frame(leaf, all))) << leaf;
    }
  }
};

TEST_F(Chains, PerfReadsTheSameRecordsWithTheFramesThatItWouldUnwind) {
  const std::string file = record(dumps + Words{"--sample-cpu", "--data", "--weight", "--intr-regs=ax"}, "long_calls");
  const std::string chains = convert(file);
  expect_known_path(chains);
  EXPECT_EQ(without_stacks(chains), without_stacks(file));
  // This field comes after the stack.
  const auto registers = [](const std::string& path) {
    return output_of({"perf", "script", "-i", path, "-F", "iregs"});
  };
  EXPECT_EQ(registers(chains), registers(file));

  const std::vector<PerfSample> before = perf_samples(file);
  const std::vector<PerfSample> after = perf_samples(chains);
  ASSERT_EQ(after.size(), before.size());
  size_t compared = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    if (std::ranges::count(names_of(before[i]), "middle") == 0 || before[i].frames[0].name != "_start") continue;
    EXPECT_TRUE(after[i].frames == before[i].frames) << joined(names_of(after[i])) << "\n"
                                                     << joined(names_of(before[i]));
    ++compared;
  }
  EXPECT_GT(compared, 100);

  const Finished report = run({"perf", "report", "-i", chains, "--stdio", "--no-children", "-g", "folded,0,caller"});
  EXPECT_THAT(report.out, HasSubstr("main;outer;middle;spin"));
  EXPECT_EQ(report.err, "");
}

TEST_F(Chains, BuildIdsAndFeaturesStayAndStackBytesGo) {
  const std::string secret = "a password on the stack";
  const std::string file = record(dumps + Words{"--buildid-all"}, "long_calls");
  const std::string chains = convert(file);
  const std::string build_ids = output_of({"perf", "buildid-list", "-i", file});
  EXPECT_THAT(build_ids, HasSubstr("long_calls"));
  EXPECT_EQ(output_of({"perf", "buildid-list", "-i", chains}), build_ids);

  const auto features = [](const std::string& path) {
    Words lines = split(output_of({"perf", "report", "-i", path, "--header-only", "-I"}), '\n');
    std::erase_if(lines, [](const std::string& line) {
      return line.starts_with("# data ") || line.starts_with("# feat offset") || line.starts_with("# event :");
    });
    return lines;
  };
  EXPECT_EQ(features(chains), features(file));
  EXPECT_THAT(output_of({"perf", "evlist", "-v", "-i", chains}), Not(HasSubstr("STACK_USER")));
  EXPECT_THAT(output_of({"perf", "report", "-i", chains, "--header-only"}), Not(HasSubstr("STACK_USER")));

  EXPECT_NE(contents_of(file).find(secret), std::string::npos);
  EXPECT_EQ(contents_of(chains).find(secret), std::string::npos);
}

TEST_F(Chains, EveryFormOfInputGivesAPlainFile) {
  const std::vector<std::pair<std::string, Words>> forms = {
      {"-", {}}, {"compressed", {"-z"}}, {"folder", {"--threads"}}};
  for (const auto& [name, options] : forms) {
    SCOPED_TRACE(name);
    const std::string file = record(dumps + options, "long_calls", name);
    const std::string chains = convert(file);
    expect_known_path(chains);
    EXPECT_EQ(without_stacks(chains), without_stacks(file));
    EXPECT_THAT(output_of({"perf", "report", "-i", chains, "--header-only"}), HasSubstr("# cmdline : "));
    EXPECT_EQ(marked_stacks(chains), marked_stacks(file));

    if (name != "-") continue;
    const std::string from_path = contents_of(chains);
    output_of({tool_path(), "convert", "-", "-o", chains}, {.input = contents_of(file)});
    EXPECT_TRUE(contents_of(chains) == from_path);
  }
}

TEST_F(Chains, EachEventKeepsItsOwnKindOfStack) {
  const std::string file =
      record({"-e", "cpu-clock/call-graph=dwarf/", "-e", "task-clock/call-graph=fp/"}, "long_calls");
  std::string chains = convert(file);
  EXPECT_EQ(without_stacks(chains), without_stacks(file));
  for (const std::string event : {"cpu-clock", "task-clock"}) {
    const Counts counts = counts_of(our_stacks(chains, {"--event", event}));
    EXPECT_EQ(counts, counts_of(our_stacks(file, {"--event", event})));
    EXPECT_EQ(total(from_frame("[missing caller];spin", counts)) > 0, event == "task-clock");
  }

  chains = convert(file, {"--event", "cpu-clock"});
  expect_known_path(chains);
  EXPECT_THAT(without_stacks(chains), Not(HasSubstr("task-clock")));
}

TEST_F(Chains, UnspoolReadsBackTheSameStacksAndEndings) {
  for (const std::string size : {"8192", "256"}) {
    SCOPED_TRACE(size);
    const std::string file = record({"-e", "cpu-clock", "--call-graph", "dwarf," + size}, "tiny_fp");
    const std::string chains = convert(file);
    const Counts stacks = marked_stacks(chains);
    EXPECT_EQ(stacks, marked_stacks(file));
    EXPECT_EQ(total(from_frame("[missing caller]", stacks)), 0);
    EXPECT_EQ(total(from_frame("stack cut", stacks)) > total(stacks) / 2, size == "256");
    // perf takes no notice of how an ending is written.
    const Counts perfs = counts_of(perf_samples(chains));
    EXPECT_GT(total(from_frame("second;third", perfs)), 0);
    EXPECT_EQ(total(from_frame("second;third", perfs)), total(from_frame("second;third", stacks)));

    const std::string again = folder_ / "again.data";
    output_of({tool_path(), "convert", chains, "-o", again});
    EXPECT_TRUE(contents_of(again) == contents_of(chains));
  }
}

TEST_F(Chains, DeferredChainsAreJoinedForAPerfThatDoesNotKnowThem) {
  const Finished recorder = run({program_path("record_deferred"), program_path("long_calls")});
  if (recorder.status == 77) GTEST_SKIP() << "this kernel has no deferred call chains: " << recorder.err;
  ASSERT_EQ(recorder.status, 0) << recorder;
  const std::string file = folder_.write("deferred", recorder.out);
  const std::string chains = convert(file);
  const Counts perfs = counts_of(perf_samples(chains));
  EXPECT_EQ(total(perfs), std::stoul(recorder.err));
  EXPECT_GT(total(from_frame("main;outer;middle;ask_kernel", perfs)), total(perfs) / 4);
  EXPECT_EQ(marked_stacks(chains), marked_stacks(file));
}

TEST_F(Chains, TheKindOfOutputFollowsItsNameUnlessGiven) {
  const std::string file = record(dumps, "long_calls", "input");
  const auto start_of = [&](const std::string& name, const Words& options = {}) {
    output_of(Words{tool_path(), "convert", file, "-o", folder_ / name} + options);
    return contents_of(folder_ / name).substr(0, 6);
  };
  EXPECT_EQ(start_of("a.data"), "PERFIL");
  EXPECT_EQ(start_of("perf.data.chains"), "PERFIL");
  EXPECT_EQ(start_of("a.db"), "SQLite");
  EXPECT_EQ(start_of("perf.data.db"), "SQLite");
  EXPECT_EQ(start_of("b.db", {"--format", "perf"}), "PERFIL");
  EXPECT_EQ(start_of("b.data", {"--format", "recording"}), "SQLite");
}

TEST_F(Chains, AFailureLeavesEveryFileAsItWas) {
  const std::string file = record(dumps, "long_calls");
  const std::string original = contents_of(file);
  const std::string earlier = folder_.write("earlier.data", "earlier");
  const std::string headless = folder_.write("cut", original.substr(0, 50));
  for (const Words& arguments :
       {Words{file, "-o", file}, Words{headless, "-o", earlier}, Words{file, "--event", "cycles", "-o", earlier},
        Words{file, "--format", "perf", "-o", "-"}}) {
    const Finished finished = run(Words{tool_path(), "convert"} + arguments, {.folder = folder_.path()});
    EXPECT_EQ(finished.status, 2) << finished;
  }
  EXPECT_TRUE(contents_of(file) == original);
  EXPECT_EQ(contents_of(earlier), "earlier");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 3);
}

TEST_F(Chains, ACutFileGivesAWholeOneAndAWarning) {
  const std::string original = contents_of(record(dumps, "long_calls"));
  const std::string cut = folder_.write("cut", original.substr(0, original.size() * 3 / 4));
  const Finished finished = run({tool_path(), "convert", cut, "-o", folder_ / "chains.data"});
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.err, HasSubstr("cut short"));
  expect_known_path(folder_ / "chains.data");
}

}  // namespace
}  // namespace unspool::test
