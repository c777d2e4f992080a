// Real agents, on cgroups that the tests make, shipping to real servers.

#include <csignal>
#include <numeric>

#include "harness/cgroup.h"
#include "store/clickhouse_proxy.h"
#include "store/clickhouse_server.h"
#include "symbols/workshop.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Counts = std::map<std::string, uint64_t>;

constexpr double samples_a_run = 50;  // a run takes 50 ms of CPU, and agents sample at 1 kHz

uint64_t sum_of(const Counts& counts, std::string_view part = "") {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0}, [&](uint64_t sum, const auto& entry) {
    return sum + (entry.first.find(part) != std::string::npos ? entry.second : 0);
  });
}

class ShippingAgents : public Workshop {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "a cgroup of our own needs root";
  }

  std::unique_ptr<Process> start_agent(const std::string& host, const OwnCgroup& cgroup, const std::string& url,
                                       const std::string& label = "version=1", const char* window = "200ms") const {
    auto agent = std::make_unique<Process>(
        std::vector<std::string>{tool_path(), "agent", "--store", host + ".db", "--cgroup", cgroup.path(), "-F", "1000",
                                 "--window", window, "--host", host, "--label", label, "--ship", url},
        launch_);
    agent->await_output("sampling with");
    return agent;
  }

  static void stop(Process& agent, int signal = SIGTERM) {
    agent.signal(signal);
    const Finished finished = agent.finish();
    EXPECT_EQ(finished.status, signal == SIGKILL ? -SIGKILL : 0) << finished;
  }

  void run_program(const std::string& path, int times, const OwnCgroup& cgroup) const {
    for (int i = 0; i < times; ++i) output_of(cgroup.enclose({folder_ / path}));
  }

  // Runs the program under that name, and waits until the agent's own store has nearly all of it.
  void run_until_stored(const std::string& name, Process& agent, const OwnCgroup& cgroup) const {
    shell("cp app " + name);
    run_program(name, 4, cgroup);
    agent.await([&] {
      const Finished report =
          run({tool_path(), "report", "a.db", "--format", "folded", "--where", "executable=" + name}, launch_);
      return static_cast<double>(sum_of(counts_in(report.out))) > 3.2 * samples_a_run;
    });
  }

  static Counts counts_in(const std::string& folded) {
    Counts counts;
    for (const std::string& line : split(folded, '\n')) {
      if (const size_t space = line.rfind(' '); space != std::string::npos)
        counts[line.substr(0, space)] += std::stoull(line.substr(space + 1));
    }
    return counts;
  }

  std::string report(const std::string& arguments) const { return shell("unspool report " + arguments).out; }
  Counts counts(const std::string& arguments) const { return counts_in(report("--format folded " + arguments)); }

  static void expect_runs(const Counts& counts, std::string_view part, int runs) {
    EXPECT_NEAR(static_cast<double>(sum_of(counts, part)), runs * samples_a_run, runs * samples_a_run / 5) << part;
  }
};

TEST_F(ShippingAgents, MakeOneFlameGraphOfStrippedProgramsFromTwoShards) {
  if (!enter_private_network()) GTEST_SKIP() << "debuginfod needs a private network";
  shell(R"(mkdir served v1 v2
           gcc -g -O2 main.c work.c -o served/v1
           gcc -g -O2 -Dinner=rewritten main.c work.c -o served/v2
           strip served/v1 -o v1/app
           strip served/v2 -o v2/app)");
  const DebuginfodServer debuginfod(folder_ / "served");
  const ClickHouseCluster cluster;
  for (const ClickHouseServer& shard : cluster.shards)
    shell("unspool store '" + shard.url() + "?cluster=two' --create");
  const std::string url = cluster.shards[0].url();

  const OwnCgroup cgroup_a;
  const OwnCgroup cgroup_b;
  const auto agent_a = start_agent("a", cgroup_a, url, "version=1");
  run_program("v1/app", 6, cgroup_a);
  // An agent's shard is chosen at random as it starts, so the second starts again until both shards have samples.
  const auto is_empty = [](const ClickHouseServer& shard) {
    return shard.ask("SELECT count() FROM unspool.samples_local") == "0\n";
  };
  int runs_of_v2 = 0;
  for (; runs_of_v2 == 0 || std::ranges::any_of(cluster.shards, is_empty); runs_of_v2 += 3) {
    ASSERT_LT(runs_of_v2, 90);
    const auto agent_b = start_agent("b", cgroup_b, cluster.shards[1].url(), "version=2");
    run_program("v2/app", 3, cgroup_b);
    stop(*agent_b);
  }
  stop(*agent_a, SIGINT);
  shell("rm -r v1 v2");
  EXPECT_THAT(report(url), AllOf(HasSubstr("have no names yet"), Not(HasSubstr("outer"))));

  const std::string symbolize = "DEBUGINFOD_URLS=" + debuginfod.url() + " unspool symbolize ";
  shell(symbolize + url + "; " + symbolize + "a.db; " + symbolize + "b.db");
  const Counts fleet = counts(url + " --since 1h --where executable=app");
  expect_runs(fleet, ";main;outer;middle;inner", 6);
  expect_runs(fleet, ";main;outer;middle;rewritten", runs_of_v2);
  const Counts of_a = counts("a.db --where executable=app");
  Counts of_both = counts("b.db --where executable=app");
  for (const auto& [stack, count] : of_a) of_both[stack] += count;
  EXPECT_EQ(fleet, of_both);
  EXPECT_EQ(counts(cluster.shards[1].url() + " --where executable=app --where cgroup=" + cgroup_a.name()), of_a);
  EXPECT_THAT(report(url + " --format svg"), AllOf(HasSubstr("inner"), HasSubstr("rewritten")));
  EXPECT_THAT(shell("unspool store " + url).out, AllOf(HasSubstr(" host=a\n"), HasSubstr(" version=2\n")));

  const auto only = [&](const std::string& leaf) {
    const auto ends_there = [&](const auto& entry) { return entry.first.ends_with(";main;outer;middle;" + leaf); };
    const auto found = std::ranges::find_if(fleet, ends_there);
    return std::to_string(found == fleet.end() ? 0 : found->second);
  };
  EXPECT_THAT(
      report(url + " --format folded --where version=2 --base-where version=1 --compare amounts"),
      AllOf(HasSubstr(";inner " + only("inner") + " 0\n"), HasSubstr(";rewritten 0 " + only("rewritten") + "\n")));

  report(url + " --format llvm-sample --where version=1 --binary app -o app.prof");
  EXPECT_THAT(shell("llvm-profdata-19 show --sample app.prof").out,
              AllOf(HasSubstr("Function: outer"), ContainsRegex("inlined callee: inner: " + only("inner") + ",")));
}

TEST_F(ShippingAgents, LoseOnlyTheOpenWindowAndCountNothingTwice) {
  build();
  ClickHouseServer server;
  server.start();
  shell("unspool store --create " + server.url());
  ReplyLosingProxy proxy(server.http_port());
  const OwnCgroup cgroup;
  const auto shipped = [&](const std::string& name, const std::string& final) {
    return std::stoull(server.ask("SELECT sum(arraySum(counts)) FROM unspool.samples " + final +
                                  " WHERE executable = '" + name + "'"));
  };

  // Replies are lost, and the agent is killed before it learns that the server has those windows.
  server.ask("SYSTEM STOP MERGES");
  auto agent = start_agent("a", cgroup, proxy.url());
  proxy.loses_replies = true;
  run_until_stored("unanswered", *agent, cgroup);
  agent->await([&] { return shipped("unanswered", "") > shipped("unanswered", "FINAL"); });
  stop(*agent, SIGKILL);
  EXPECT_GT(proxy.lost_replies, 0);
  proxy.loses_replies = false;

  // The server is killed, and then the agent too, with windows in its spool.
  agent = start_agent("a", cgroup, proxy.url());
  run_until_stored("before", *agent, cgroup);
  agent->await([&] { return shipped("before", "") > 0; });
  server.kill();
  run_until_stored("spooled", *agent, cgroup);
  agent->await_output("Windows wait in the store");
  stop(*agent, SIGKILL);

  // Nothing of a window that never closes is kept.
  agent = start_agent("a", cgroup, proxy.url(), "version=1", "10m");
  shell("cp app open");
  run_program("open", 1, cgroup);
  stop(*agent, SIGKILL);

  // The server comes back under a running agent.
  agent = start_agent("a", cgroup, proxy.url());
  run_until_stored("waiting", *agent, cgroup);
  agent->await_output("Windows wait in the store");
  server.start();
  agent->await_output("has caught up");
  stop(*agent);

  shell("unspool symbolize a.db; unspool symbolize " + server.url());
  const Counts fleet = counts(server.url());
  EXPECT_EQ(fleet, counts("a.db"));
  for (const char* name : {"unanswered;", "before;", "spooled;", "waiting;"}) expect_runs(fleet, name, 4);
  EXPECT_EQ(shipped("open", ""), 0);
  server.ask("OPTIMIZE TABLE unspool.samples FINAL");
  EXPECT_EQ(counts(server.url()), fleet);
}

TEST_F(ShippingAgents, ShipAgainWhatGotAnErrorWithStatus200) {
  build();
  ClickHouseServer server;
  server.start();
  ReplyLosingProxy proxy(server.http_port());
  proxy.gives_errors = proxy.loses_replies = true;
  const OwnCgroup cgroup;
  const auto agent = start_agent("a", cgroup, proxy.url());
  run_until_stored("refused", *agent, cgroup);
  agent->await_output("answers with status 200 and an error: Code: 252");
  stop(*agent);

  server.ask("DROP DATABASE unspool");  // the proxy has passed the inserts on
  proxy.loses_replies = false;
  stop(*start_agent("a", cgroup, proxy.url()));
  const auto samples_in = [&](const std::string& store) {
    return sum_of(counts_in(shell("unspool report --format folded " + store).out));
  };
  EXPECT_EQ(samples_in(server.url()), samples_in("a.db"));
}

TEST_F(ShippingAgents, KeepPythonsFunctionsAndLinesFromTwoHosts) {
  const std::string script = folder_.write("shop.py", R"(# Runs until it is killed.
def spin():
    for _ in range(100000): pass
def serve():
    while True:
        spin()
        spin()
serve()
)");
  ClickHouseServer server;
  server.start();
  shell("unspool store --create " + server.url());
  const auto has_both_calls = AllOf(ContainsRegex(" shop.py:6 +serve\n"), ContainsRegex(" shop.py:7 +serve\n"));
  for (const std::string host : {"a", "b"}) {
    const OwnCgroup cgroup;
    const auto agent = start_agent(host, cgroup, server.url());
    const Process python(cgroup.enclose({"/usr/bin/python3", script}), launch_);
    agent->await([&] {
      return testing::Matches(has_both_calls)(
          run({tool_path(), "report", host + ".db", "--format", "lines", "--function", "serve"}, launch_).out);
    });
    stop(*agent);
  }
  shell("unspool symbolize " + server.url());
  const auto in_spin = [&](const std::string& store) {
    return sum_of(counts("--no-native " + store), ";<module>;serve;spin");
  };
  EXPECT_GT(in_spin("a.db"), 0);
  EXPECT_EQ(in_spin(server.url()), in_spin("a.db") + in_spin("b.db"));
  EXPECT_THAT(report("--format lines --function serve " + server.url()), has_both_calls);
}

}  // namespace
}  // namespace unspool::test
