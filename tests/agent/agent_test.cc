// The agent and its own store, on cgroups that the tests make, with programs whose call paths are known.

#include <sys/resource.h>
#include <sys/stat.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>
#include <numeric>
#include <set>
#include <thread>

#include "harness/cgroup.h"
#include "harness/sanitizers.h"
#include "harness/server.h"
#include "store/agent_file/local_store.h"
#include "store/fleet/keys.h"
#include "support/clock.h"
#include "support/text.h"
#include "symbols/workshop.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Words = std::vector<std::string>;

class Agent : public Workshop {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "a cgroup of our own needs root";
    cgroup_.emplace();
    build_stripped();
    shell("mkdir debug; mv app.debug debug");
  }

  Words command(const Words& options = {}) const {
    Words words = prefix_;
    words.insert(words.end(),
                 {tool_, "agent", "--store", "agent.db", "--cgroup", cgroup_->path(), "--window", "200ms"});
    words.insert(words.end(), options.begin(), options.end());
    return words;
  }

  static void await_start(Process& agent) { agent.await_output("sampling with"); }

  static Finished stop(Process& agent) {
    agent.signal(SIGTERM);
    Finished finished = agent.finish();
    EXPECT_EQ(finished.status, 0) << finished;
    return finished;
  }

  // Each run takes 50 ms of CPU.
  void run_app(int times, const OwnCgroup& cgroup, const std::string& name = "app") const {
    for (int i = 0; i < times; ++i) output_of(cgroup.enclose({folder_ / name}));
  }

  void sample_app(const Words& options) const {
    Process agent(command(options), launch_);
    await_start(agent);
    run_app(4, *cgroup_);
    stop(agent);
  }

  nlohmann::json overview(const std::string& options) const {
    return nlohmann::json::parse(shell("unspool report --format json agent.db " + options).out);
  }
  int samples(const std::string& options = "") const { return overview(options).at("samples"); }
  std::string refusal(const std::string& arguments) const { return shell("! unspool " + arguments).err; }

  // While its agent runs, or after.
  uint64_t window_count() const {
    return std::stoull(shell("sqlite3 -cmd '.timeout 9000' agent.db 'SELECT count(*) FROM windows'").out);
  }

  void await_windows(Process& agent, uint64_t count) const {
    const uint64_t wanted = window_count() + count;
    agent.await([&] { return window_count() >= wanted; });
  }

  store::Rows stored_rows() const {
    store::LocalStore store(folder_ / "agent.db", store::Database::Access::write,
                            [](const std::string& sentence) { ADD_FAILURE() << sentence; });
    store.set_destination("test", "test");
    store::Rows rows;
    while (const std::optional<uint64_t> last = store.take_unshipped("test", rows)) store.mark_shipped("test", *last);
    return rows;
  }

  static double watched_seconds(const store::Rows& rows) {
    double sum = 0;
    for (const store::SampleRow& row : rows.samples) sum += row.executable.empty() ? row.duration_ms / 1e3 : 0;
    return sum;
  }

  // The time in the stacks of `counted` that pass through each function, as the agent has named it.
  static std::map<std::string, double> seconds_by_function(const store::Rows& rows,
                                                           const std::vector<store::SampleRow>& counted) {
    std::map<std::pair<uint64_t, uint64_t>, std::string> names;
    for (const store::FrameRow& row : rows.frames) {
      if (!row.functions.empty()) names[{row.module, row.offset}] = row.functions[0];
    }
    std::map<uint64_t, std::set<std::string>> functions;
    for (const store::StackRow& row : rows.stacks) {
      for (size_t i = 0; i < row.modules.size(); ++i)
        functions[row.key].insert(names[{row.modules[i], row.offsets[i]}]);
    }
    std::map<std::string, double> seconds;
    for (const store::SampleRow& row : counted) {
      for (size_t i = 0; i < row.stacks.size(); ++i) {
        for (const std::string& name : functions[row.stacks[i]])
          seconds[name] += 1.0 * row.counts[i] / row.frequency_hz;
      }
    }
    return seconds;
  }

  // Without a build id, so that the agent names it.
  void build_sleepers() const {
    shell("gcc -pthread -Wl,--build-id=none -o sleepers " + source_path("tests/agent/programs/sleepers.c"));
  }

  std::optional<OwnCgroup> cgroup_;
  Words prefix_;
  std::string tool_ = tool_path();
};

TEST_F(Agent, LabelsEachSampleAndIsReadWhileItRuns) {
  const OwnCgroup inner(*cgroup_, "inner");
  shell("cp app other");
  Process agent(command({"-F", "500", "--host", "h1", "--label", "team=a=b"}), launch_);
  await_start(agent);
  run_app(8, *cgroup_);
  run_app(4, inner, "other");
  output_of({folder_ / "other"});  // outside
  agent.await([&] { return run({tool_, "report", "agent.db", "--where", "executable=other"}, launch_).status == 0; });
  for (const char* file : {"agent.db", "agent.db-wal", "agent.db-shm"}) {
    EXPECT_EQ(std::filesystem::status(folder_ / file).permissions(), std::filesystem::perms(0600)) << file;
  }
  const Finished second = run(command(), launch_);
  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.err, HasSubstr("another agent is using it"));
  stop(agent);

  const int of_app = samples("--where executable=app");
  const int of_other = samples("--where executable=other");
  EXPECT_NEAR(of_app, 200, 40);
  EXPECT_NEAR(of_other, 100, 20);
  EXPECT_EQ(samples("--where executable=app --where executable=other --where host=h1 --where team=a=b"),
            of_app + of_other);
  EXPECT_EQ(samples("--where executable=other --where cgroup=" + inner.name()), of_other);
  EXPECT_EQ(samples("--where executable=app --where cgroup=" + cgroup_->name()), of_app);
  EXPECT_GE(overview("--where executable=app").at("complete"), of_app * 98 / 100);
  EXPECT_THAT(
      shell("unspool store agent.db").out,
      AllOf(ContainsRegex(" " + std::to_string(of_app) + " [^\n]* executable=app\n"), HasSubstr(" team=a=b\n")));
  EXPECT_THAT(refusal("report agent.db --where host=h2"), HasSubstr("holds no samples, host=h2"));
  EXPECT_THAT(refusal("report agent.db --until 1h"), HasSubstr("holds no samples until"));
  EXPECT_EQ(samples("--since 1h"), samples("--since 2020-01-01T00:00Z"));
  EXPECT_EQ(samples("--since 1h"), samples("--since 40000d"));
}

TEST_F(Agent, SaysWhenItWatchedThoughNothingRan) {
  const uint64_t start_ns = now_ns(CLOCK_REALTIME);
  Process agent(command(), launch_);
  await_start(agent);
  await_windows(agent, 3);
  agent.signal(SIGSTOP);
  std::this_thread::sleep_for(std::chrono::milliseconds(2200));
  agent.signal(SIGCONT);
  await_windows(agent, 3);
  stop(agent);
  const uint64_t end_ns = now_ns(CLOCK_REALTIME);

  const store::Rows rows = stored_rows();
  for (const store::SampleRow& row : rows.samples) {
    EXPECT_TRUE(row.executable.empty() && row.cgroup.empty() && row.stacks.empty() && row.lost == 0);
    EXPECT_THAT(row.time, AllOf(testing::Ge(start_ns / second), testing::Le(end_ns / second)));
    EXPECT_THAT(row.duration_ms, AllOf(testing::Gt(0), testing::Le(200)));
  }
  EXPECT_GT(std::ranges::count(rows.samples, 200, &store::SampleRow::duration_ms), 0);
  EXPECT_LT(watched_seconds(rows), static_cast<double>(end_ns - start_ns) / second - 2);
  EXPECT_LT(std::stoi(shell("sqlite3 agent.db 'SELECT max(length(samples) + coalesce(length(stacks), 0)) "
                            "FROM windows'")
                          .out),
            150);
}

// No thread can use more CPU time than its window is long, however late its samples are drained.
TEST_F(Agent, PutsASampleInTheWindowOfItsTime) {
  Process agent(command({"-F", "500"}), launch_);
  await_start(agent);
  agent.signal(SIGSTOP);
  run_app(8, *cgroup_);
  agent.signal(SIGCONT);
  stop(agent);
  uint64_t total = 0;
  for (const store::SampleRow& row : stored_rows().samples) {
    const uint64_t count = std::accumulate(row.counts.begin(), row.counts.end(), uint64_t{0});
    EXPECT_LE(count, row.duration_ms / 2 + 10);
    total += count;
  }
  EXPECT_GT(total, 150);
}

TEST_F(Agent, CountsWaitsFromBeforeItsStartAndInEachWindow) {
  build_sleepers();
  const OwnCgroup inner(*cgroup_, "inner");
  Process program(inner.enclose({"./sleepers", "2", "1"}), launch_);
  Process outside({"./sleepers", "1", "1"}, launch_);
  program.await_output("ready");
  prefix_ = {"unshare", "--cgroup"};
  Process agent(command({"--off-cpu"}), launch_);
  await_start(agent);
  await_windows(agent, 3);
  program.send("\n");
  EXPECT_EQ(program.finish().status, 0);
  stop(agent);

  const store::Rows rows = stored_rows();
  std::map<std::string, double> seconds = seconds_by_function(rows, rows.waits);
  EXPECT_NEAR(seconds["nap"], 1.5, 0.5);
  EXPECT_NEAR(seconds["few"], watched_seconds(rows), 0.7);
  EXPECT_NEAR(seconds["many"], 2 * seconds["few"], 0.5);
  EXPECT_GT(rows.waits.size(), 5);
  const auto has_no_stacks = [](const store::SampleRow& row) { return row.stacks.empty(); };
  EXPECT_EQ(std::ranges::count_if(rows.waits, has_no_stacks), std::ranges::count_if(rows.samples, has_no_stacks));
  for (const store::SampleRow& row : rows.waits) {
    if (has_no_stacks(row)) continue;
    EXPECT_EQ(row.executable, "sleepers");
    EXPECT_THAT(row.cgroup, testing::EndsWith(inner.name()));
  }
}

TEST_F(Agent, EstimatesTheWaitsOfMoreThreadsThanItLooksAt) {
  build_sleepers();
  Process program(cgroup_->enclose({"./sleepers", "300", "104"}), launch_);
  program.await_output("ready");
  Process agent(command({"--off-cpu"}), launch_);
  await_start(agent);
  await_windows(agent, 12);
  stop(agent);

  const store::Rows rows = stored_rows();
  std::map<std::string, double> seconds = seconds_by_function(rows, rows.waits);
  const double all = seconds["many"] + seconds["few"] + seconds["main"];
  EXPECT_NEAR(all / 405, watched_seconds(rows), 0.5);
  EXPECT_NEAR(seconds["many"] / all, 0.74, 0.2);  // six standard deviations
}

TEST_F(Agent, KeepsTheNamesOfOneBuildApart) {
  shell("cp app copy; ln app link");
  Process agent(command({"-F", "500"}), launch_);
  await_start(agent);
  for (const char* name : {"app", "copy", "link"}) run_app(1, *cgroup_, name);
  stop(agent);

  const store::Rows rows = stored_rows();
  std::map<uint64_t, std::string> programs;
  for (const store::ModuleRow& row : rows.modules) {
    if (!row.path.starts_with(folder_.path())) continue;
    programs[row.key] = base_name(row.path);
    EXPECT_EQ(row.key, store::key_of(base_name(row.path), store::key_of(row.build_id)));
  }
  EXPECT_EQ(programs.size(), 3);
  for (const store::StackRow& row : rows.stacks) {
    for (const uint64_t module : row.modules)
      EXPECT_TRUE(!programs.contains(module) || programs[module] == row.executable);
  }
}

// The program runs code at one address for 200, 400 and 200 ms of CPU time, under three names, in a container.
TEST_F(Agent, NamesGeneratedCodeByItsTime) {
  shell("gcc -O2 -o jit " + source_path("tests/collect/programs/reused_address.c"));
  for (const std::string mode : {"dump", "map"}) {
    shell("rm -f agent.db*");
    Process agent(command({"-F", "500"}), launch_);
    await_start(agent);
    const std::string script = mode == "map" ? "mount -t tmpfs none /tmp; ./jit map" : "./jit dump";
    output_of(cgroup_->enclose({"unshare", "--pid", "--fork", "--mount", "sh", "-ec", script}), launch_);
    stop(agent);
    const store::Rows rows = stored_rows();
    std::map<std::string, double> seconds = seconds_by_function(rows, rows.samples);
    // A perf map has no times, so a sample may have two names, but never a wrong one.
    for (const auto& [name, truth] : {std::pair("jit_first", 0.2), {"jit_second", 0.4}, {"jit_third", 0.2}}) {
      double possible = 0;
      for (const auto& [shown, time] : seconds)
        possible += shown.find(name) != std::string::npos || shown.ends_with("others") ? time : 0;
      EXPECT_LT(seconds[name], truth + 0.06) << mode << " " << name;
      EXPECT_GT(mode == "dump" ? seconds[name] : possible, truth - 0.06) << mode << " " << name;
    }
    EXPECT_GT(seconds["jit_third"], 0.14) << mode;
  }
}

TEST_F(Agent, NamesWhatIsRegisteredForGdbAndTheFramesOfRuntimes) {
  folder_.write("a.py", "def python_naps(): input('ready')\npython_naps()\n");
  Process python(cgroup_->enclose({"/usr/bin/python3", "a.py"}), launch_);
  Process generator(cgroup_->enclose({program_path("elsewhere"), "gdb", "waits"}), launch_);
  generator.await_output("ready");
  python.await_output("ready");
  Process agent(command({"--off-cpu"}), launch_);
  await_start(agent);
  await_windows(agent, 3);
  stop(agent);
  const store::Rows rows = stored_rows();
  EXPECT_THAT(seconds_by_function(rows, rows.waits),
              AllOf(testing::Contains(testing::Key("generated")), testing::Contains(testing::Key("python_naps"))));
}

TEST_F(Agent, HasItsFramesNamedLaterOnceTheirDebugFileTurnsUp) {
  sample_app({});
  shell("rm app; mkdir empty");
  EXPECT_THAT(commonest_path("agent.db"), StartsWith("app+0x"));
  EXPECT_THAT(shell("unspool report agent.db").out, HasSubstr("Frames in app have no names yet"));
  EXPECT_EQ(commonest_path("agent.db --debug-dir debug"), with_inlined_calls);

  Process namer({tool_, "symbolize", "agent.db", "--watch", "--every", "100ms", "--debug-dir", "empty"}, launch_);
  namer.await_output("not found            " + folder_ / "app");
  shell("mv debug/app.debug empty");
  namer.await_output("names and lines      " + folder_ / "app");
  shell("rm empty/app.debug");
  EXPECT_EQ(commonest_path("agent.db"), with_inlined_calls);
  EXPECT_THAT(shell("unspool symbolize agent.db").err, Not(HasSubstr(folder_ / "app")));
}

TEST_F(Agent, GoesOnAfterAKillAndComparesVersions) {
  {
    Process agent(command({"-F", "500", "--label", "version=1"}), launch_);
    await_start(agent);
    run_app(4, *cgroup_);
    agent.await([&] { return run({tool_, "report", "agent.db"}, launch_).status == 0; });
    agent.signal(SIGKILL);
    agent.finish();
  }
  const int before = samples();
  build("gcc -g -Dmiddle=renamed -Wl,--build-id=none -fno-inline");
  sample_app({"-F", "500", "--label", "version=2"});
  EXPECT_EQ(samples("--where version=1"), before);
  EXPECT_EQ(commonest_path("agent.db --where version=2"), without_inlined_calls);
  const nlohmann::json both = overview("--where version=2 --base-where version=1");
  EXPECT_EQ(both.at("base").at("samples"), before);
  EXPECT_EQ(both.at("samples"), samples() - before);
}

TEST_F(Agent, FollowsACgroupThatIsMadeAgain) {
  Process agent(command({"-F", "500"}), launch_);
  await_start(agent);
  std::filesystem::remove(cgroup_->path());
  agent.await_output("is gone");
  std::filesystem::create_directory(cgroup_->path());
  agent.await([&] {
    run_app(1, *cgroup_);
    return run({tool_, "report", "agent.db"}, launch_).status == 0;
  });
  stop(agent);
  EXPECT_THAT(refusal("report agent.db --to 1s"), HasSubstr("in a store, choose with --since"));
}

TEST_F(Agent, KeepsTryingAfterAFailedRestartAndCountsWhatItMissed) {
  SKIP_IF_SANITIZED("they need descriptors of their own, and this leaves the agent none");
  Process agent(command({"-F", "500"}), launch_);
  await_start(agent);
  rlimit usual = {};
  ASSERT_EQ(prlimit(agent.pid(), RLIMIT_NOFILE, nullptr, &usual), 0);
  const std::filesystem::directory_iterator descriptors("/proc/" + std::to_string(agent.pid()) + "/fd");
  const rlimit none_to_spare = {static_cast<rlim_t>(std::distance(descriptors, {})), usual.rlim_max};
  ASSERT_EQ(prlimit(agent.pid(), RLIMIT_NOFILE, &none_to_spare, nullptr), 0);
  std::filesystem::remove(cgroup_->path());
  std::filesystem::create_directory(cgroup_->path());
  agent.await_output("Nothing is sampled, and the agent keeps trying");
  run_app(4, *cgroup_);
  const double missed = std::stod(split(contents_of(cgroup_->path() + "/cpu.stat"), ' ').at(1)) / 1e6 * 500;

  ASSERT_EQ(prlimit(agent.pid(), RLIMIT_NOFILE, &usual, nullptr), 0);
  agent.await_output("is sampled again");
  run_app(4, *cgroup_);
  EXPECT_THAT(stop(agent).err, ContainsRegex("went unsampled, with [0-9.]+ s of CPU time"));
  EXPECT_GT(samples("--where executable=app"), 0);
  EXPECT_NEAR(overview("").at("lost"), missed, 2);
  uint64_t lost_unwatched = 0;
  for (const store::SampleRow& row : stored_rows().samples) lost_unwatched += row.duration_ms == 0 ? row.lost : 0;
  EXPECT_GT(lost_unwatched, 0);
}

// An absent file would be asked for in rounds 1, 2, 4, 8 and so on, and then only in the cache.
TEST_F(Agent, HasItsFramesNamedOnceDebuginfodRecovers) {
  sample_app({});
  CannedServer server;
  server.answer(503, "");
  launch_.environment[0] += server.url();
  Process namer({tool_, "symbolize", "agent.db", "--watch", "--every", "10ms"}, launch_);
  namer.await_output("debuginfod failed    " + folder_ / "app");
  namer.await([&] { return server.requests() > 40; });
  server.answer(200, contents_of(folder_ / "debug/app.debug"));
  namer.await_output("names and lines      " + folder_ / "app");
  EXPECT_EQ(commonest_path("agent.db"), with_inlined_calls);
}

TEST_F(Agent, KnowsAProcessThatChangedItsProgramOutside) {
  const OwnCgroup outside;
  Process program(cgroup_->enclose({"sh", "-c", "echo ready; read line; exec gzip </dev/zero >/dev/null"}));
  program.await_output("ready");
  Process agent(command(), launch_);
  const auto has_samples_of = [&](const std::string& name) {
    return run({tool_, "report", "agent.db", "--where", "executable=" + name}, launch_).status == 0;
  };
  agent.await([&] {
    run_app(1, *cgroup_);
    return has_samples_of("app");
  });
  outside.take(program.pid());
  program.send("\n");
  program.await([&] { return contents_of("/proc/" + std::to_string(program.pid()) + "/comm") == "gzip\n"; });
  cgroup_->take(program.pid());
  agent.await([&] { return has_samples_of("gzip"); });
  stop(agent);
  EXPECT_THAT(shell("unspool report agent.db --format folded").out, Not(ContainsRegex("(^|\n)dash;[^\n]*unknown")));
}

TEST_F(Agent, SaysWhatItDropsWhileTheServerIsDown) {
  const std::string url = Listener().url();
  Process agent(command({"--ship", url, "--retain", "1s"}), launch_);
  await_start(agent);
  run_app(2, *cgroup_);
  agent.await_output("Windows wait in the store for ");
  agent.await_output("samples, were dropped before they were shipped: they are older than --retain");
  EXPECT_THAT(stop(agent).err, HasSubstr(url));
}

TEST_F(Agent, NeedsOnlyTheCapabilitiesOfItsUnit) {
  std::string capabilities = "-all";
  for (const std::string& line : split(contents_of(source_path("packaging/unspool-agent.service")), '\n')) {
    if (!line.starts_with("AmbientCapabilities=")) continue;
    for (const std::string& name : split(line.substr(line.find('=') + 1), ' ')) capabilities += ",+" + name.substr(4);
  }
  if (std::stoi(contents_of("/proc/sys/kernel/perf_event_paranoid")) <= 2) capabilities += ",-sys_admin";
  std::ranges::transform(capabilities, capabilities.begin(), tolower);
  prefix_ = {"setpriv",
             "--reuid=65534",
             "--regid=65534",
             "--clear-groups",
             "--inh-caps=" + capabilities,
             "--ambient-caps=" + capabilities};
  tool_ = folder_.copy(tool_, "unspool");
  shell("chmod 777 .; chmod 700 app");
  Process reader(cgroup_->enclose({"dd", "if=/dev/zero", "of=/dev/null", "bs=1M"}));
  build_sleepers();
  Process sleepers(cgroup_->enclose({"./sleepers", "1", "0"}), launch_);
  Process agent(command({"--off-cpu"}), launch_);
  agent.await_output("sampling with the bpf engine");
  run_app(4, *cgroup_);
  await_windows(agent, 3);
  EXPECT_THAT(stop(agent).err, Not(HasSubstr("warning")));
  const store::Rows rows = stored_rows();
  EXPECT_GT(seconds_by_function(rows, rows.waits)["many"], 0);
  EXPECT_EQ(commonest_path("agent.db --debug-dir debug --where executable=app"), with_inlined_calls);
  EXPECT_THAT(shell("unspool report agent.db --format folded --where executable=dd").out,
              ContainsRegex("__libc_start_main.*vfs_read"));
}

TEST_F(Agent, KnowsCgroupsOnThePerfEngineToo) {
  const OwnCgroup inner(*cgroup_, "inner");
  Process agent(command({"--engine", "perf", "-F", "500"}), launch_);
  agent.await([&] {
    run_app(1, inner);
    return run({tool_, "report", "agent.db", "--where", "cgroup=" + inner.name()}, launch_).status == 0;
  });
  stop(agent);
}

TEST_F(Agent, RefusesWhatMakesNoSenseAndHarmsNoFile) {
  shell("unspool record -o recording.db -- true; ln -s elsewhere link.db; cp recording.db copy.db");
  const std::pair<const char*, const char*> cases[] = {{"--store recording.db", "it is not an agent's store"},
                                                       {"--store link.db", "it is a symbolic link"},
                                                       {"--store absent/a.db", "absent/a.db"},
                                                       {"--store a.db --label shop", "is not KEY=VALUE"},
                                                       {"--store a.db --label host=a", "change it with --host"},
                                                       {"--store a.db --label a=1 --label a=2", "given twice"},
                                                       {"--store a.db --ship clickhouse:8123", "starts with http://"}};
  for (const auto& [options, cause] : cases) {
    EXPECT_THAT(refusal("agent -d 1ms --cgroup " + cgroup_->path() + " " + options), HasSubstr(cause));
  }
  shell("cmp recording.db copy.db; test ! -e elsewhere");
  EXPECT_THAT(refusal("report recording.db --since 1h"), HasSubstr("are for an agent's store"));
  EXPECT_THAT(refusal("report recording.db --since 2026-02-30"), HasSubstr("is not a date"));
  EXPECT_THAT(refusal("store recording.db"), HasSubstr("is not an agent's store"));
}

}  // namespace
}  // namespace unspool::test
