#include <fmt/format.h>
#include <unistd.h>

#include "symbols/workshop.h"

namespace unspool::collect {
namespace {

using testing::HasSubstr;

class Node : public test::Workshop {
 protected:
  Node() {
    folder_.write("a.js", R"(function tight_loop() { let x = 0; for (let i = 0; i < 1e6; ++i) x ^= i * 3; return x; }
      while (process.cpuUsage().user < 300e3) tight_loop();
      console.log(process.pid);)");
  }

  ~Node() override { unlink(map_.c_str()); }

  void run_node(const std::string& script) { map_ = fmt::format("/tmp/perf-{}.map", std::stoi(shell(script).out)); }

  std::string map_;
};

// Frame-pointer chains are not read as V8's frames, so only the runtime's files can name them.
TEST_F(Node, IsNamedByItsPerfMap) {
  run_node("unspool record --unwind fp --no-symbols -- node --perf-basic-prof a.js");
  EXPECT_THAT(commonest_path(), HasSubstr("tight_loop " + folder_ / "a.js"));
}

TEST_F(Node, IsNamedByItsJitdump) {
  run_node("unspool record --unwind fp -- node --perf-prof a.js");
  EXPECT_THAT(commonest_path(), HasSubstr("tight_loop"));
}

TEST_F(Node, IsNamedInAPerfDataToo) {
  run_node("perf record -q -N --no-period -e cpu-clock:u -o perf.data node --perf-basic-prof a.js");
  EXPECT_THAT(commonest_path("perf.data"), HasSubstr("tight_loop"));
}

TEST_F(Node, IsNotNamedByAStaleMapOrThroughALink) {
  folder_.write("map", "1 7fffffffffff planted\n");
  for (const char* plant : {"ln -s $PWD/map", "touch -d yesterday map; cp -p map"}) {
    run_node(fmt::format("unspool record --unwind fp -- sh -c '{} /tmp/perf-$$.map; exec node a.js'", plant));
    EXPECT_EQ(commonest_path(), "[jit]");
    unlink(map_.c_str());
  }
}

// The program runs code at one address for 200, 400 and 200 ms of CPU time, under three names.
class ReusedAddress : public test::Workshop {
 protected:
  ReusedAddress() {
    folder_.copy(test::source_path("tests/collect/programs/reused_address.c"), "jit.c");
    shell("gcc -O2 jit.c -o jit");
  }
  ~ReusedAddress() override { unlink(map_.c_str()); }

  std::map<std::string, double> shares(const std::string& script, const std::string& file) {
    map_ = fmt::format("/tmp/perf-{}.map", std::stoi(shell(script).out));
    std::map<std::string, double> samples;
    double all = 0;
    for (const test::FoldedStack& stack : test::parse_folded(shell("unspool report --format folded " + file).out)) {
      if (stack.frames.empty() || !stack.frames.back().starts_with("jit_")) continue;
      samples[stack.frames.back()] += static_cast<double>(stack.count);
      all += static_cast<double>(stack.count);
    }
    for (auto& [name, share] : samples) share /= all;
    return samples;
  }

  static auto true_shares() {
    const auto near = [](const char* name, double share) {
      return testing::Pair(name, testing::DoubleNear(share, 0.08));
    };
    return testing::UnorderedElementsAre(near("jit_first", 0.25), near("jit_second", 0.5), near("jit_third", 0.25));
  }

  std::string map_;
};

TEST_F(ReusedAddress, GetsTheNameOfItsTimeFromAJitdump) {
  EXPECT_THAT(shares("unspool record -- ./jit dump", "unspool.db"), true_shares());
  shell("unspool symbolize unspool.db");
  EXPECT_THAT(shares("echo 0", "unspool.db"), true_shares());
}

TEST_F(ReusedAddress, GetsItInAPerfDataWithTheSameClock) {
  EXPECT_THAT(shares("perf record -q -N --no-period -k mono -e cpu-clock:u -o perf.data ./jit dump", "perf.data"),
              true_shares());
  EXPECT_THAT(shares("unspool convert perf.data -o a.db; echo 0", "a.db"), true_shares());
}

TEST_F(ReusedAddress, IsNeverMisnamedFromAPerfMap) {
  std::map<std::string, double> found = shares("unspool record -- ./jit map", "unspool.db");
  EXPECT_LT(found["jit_first"], 0.33);
  EXPECT_LT(found["jit_second"], 0.58);
  EXPECT_THAT(found["jit_third"], testing::DoubleNear(0.25, 0.1));
}

TEST_F(ReusedAddress, HasAllItsNamesWhereNoTimesAreKnown) {
  EXPECT_THAT(shares("perf record -q -N --no-period -e cpu-clock:u -o perf.data ./jit map", "perf.data"),
              testing::ElementsAre(testing::Key("jit_first or jit_second or others")));
}

}  // namespace
}  // namespace unspool::collect
