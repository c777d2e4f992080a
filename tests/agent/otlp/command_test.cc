// `report --format otlp` and `agent --otlp` on a program whose call paths are known.

#include <chrono>
#include <csignal>

#include "agent/otlp/receiver.h"
#include "harness/cgroup.h"
#include "harness/server.h"
#include "symbols/workshop.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class OtlpReport : public Workshop {
 protected:
  Json exported(const std::string& options) const {
    shell("unspool report -o out.otlp " + options);
    return decode_otlp({folder_ / "out.otlp"});
  }

  StackCounts folded(const std::string& options) const {
    StackCounts counts;
    for (const std::string& line : split(shell("unspool report --format folded " + options).out, '\n')) {
      if (!line.empty()) counts[line.substr(0, line.rfind(' '))] += std::stoull(line.substr(line.rfind(' ')));
    }
    return counts;
  }
};

TEST_F(OtlpReport, HasTheStacksOfFoldedWithLinesAndBuildIds) {
  build("gcc -g -Wl,--build-id=0x0123456789abcdef");
  record();
  launch_.environment.emplace_back("OTEL_SERVICE_NAME=shop");
  const Json samples = exported("--thread ^app$");
  EXPECT_EQ(stacks_of(samples), folded("--thread ^app$"));
  int inner_frames = 0;
  for (const Json& sample : samples) {
    EXPECT_EQ(sample["resource"].at("service.name"), "shop");
    EXPECT_EQ(sample["resource"].at("process.executable.path"), folder_ / "app");
    EXPECT_EQ(sample["resource"].at("process.pid"), sample["attributes"].at("thread.id"));
    for (const Json& frame : sample["frames"]) {
      if (frame["name"] != "inner") continue;
      ++inner_frames;
      EXPECT_EQ(frame.at("process.executable.build_id.gnu"), "0123456789abcdef");
      EXPECT_EQ(frame["file"], folder_ / "work.c");
      EXPECT_GT(frame["line"], 0);
    }
  }
  EXPECT_GT(inner_frames, 0);

  launch_.terminal = true;
  EXPECT_THAT(shell("! unspool report --format otlp").err, HasSubstr("binary; name a file"));
}

TEST_F(OtlpReport, HasAProfileForEachEvent) {
  shell("unspool record --heap=all -- sqlite3 :memory: 'SELECT 1'");
  const Json samples = exported("");
  for (const auto& [event, type] : {std::pair("heap-peak", "heap_peak/bytes"),
                                    {"heap-bytes", "heap_bytes/bytes"},
                                    {"heap-calls", "heap_calls/count"}}) {
    const Json overview = Json::parse(shell(std::string("unspool report --format json --event ") + event).out);
    EXPECT_EQ(sum_of(stacks_of(samples, type)), overview.at("weight")) << event;
  }
  EXPECT_EQ(stacks_of(exported("--event heap-calls"), "heap_peak/bytes"), StackCounts());
}

class OtlpAgent : public OtlpReport {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "a cgroup of our own needs root";
    cgroup_.emplace();
  }

  void start(std::vector<std::string> options) {
    options.insert(options.begin(), {tool_path(), "agent", "--store", "agent.db", "--cgroup", cgroup_->path(),
                                     "--window", "200ms", "-F", "500"});
    agent_.emplace(options, launch_);
    agent_->await_output("sampling with");
  }

  void run_app() const { output_of(cgroup_->enclose({folder_ / "app"})); }

  std::string stop() {
    agent_->signal(SIGTERM);
    const Finished finished = agent_->finish();
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.err;
  }

  // Runs an agent until the receiver has all that the store holds. Gives its warnings.
  std::string ship_all(const std::vector<std::string>& options) {
    const auto ask = [&](const std::string& sql) { return run({"sqlite3", folder_ / "agent.db", sql}).out; };
    const std::string newest = ask("SELECT max(id) FROM windows");
    start(options);
    agent_->await(
        [&] { return ask("SELECT 1 FROM shipping WHERE protocol = 'otlp' AND last_window >= " + newest) == "1\n"; });
    return stop();
  }

  static uint64_t samples_in_outer(const StackCounts& counts) {
    uint64_t sum = 0;
    for (const auto& [stack, count] : counts) sum += stack.find(";main;outer") != std::string::npos ? count : 0;
    return sum;
  }

  std::optional<OwnCgroup> cgroup_;
  MockReceiver receiver_;
  std::optional<Process> agent_;
};

TEST_F(OtlpAgent, NamesAProgramThatIsGoneAndIsNotHeldUpByClickHouse) {
  CannedServer clickhouse;
  clickhouse.answer(503, "down");
  receiver_.answer_all(http_answer(503));
  build();
  start({"--otlp", receiver_.url(), "--ship", clickhouse.url(), "--host", "h1", "--label", "team=a"});
  run_app();
  agent_->await_output(receiver_.url() + " answers with status 503");
  stop();
  const StackCounts reported = folded("--no-inline agent.db");
  build("gcc -g -Douter=renamed");

  const size_t refused = receiver_.requests();
  receiver_.answer_all(http_answer(200));
  EXPECT_THAT(ship_all({"--otlp", receiver_.url(), "--ship", clickhouse.url(), "--host", "h1"}),
              AllOf(HasSubstr("503: down"), Not(HasSubstr(receiver_.url() + " "))));
  const Json samples = receiver_.samples(refused);
  EXPECT_EQ(sum_of(stacks_of(samples)), sum_of(reported));
  EXPECT_EQ(samples_in_outer(stacks_of(samples)), samples_in_outer(reported));
  EXPECT_GT(samples_in_outer(reported), 0);
  for (const Json& sample : samples) {
    EXPECT_EQ(sample["resource"].at("host.name"), "h1");
    EXPECT_EQ(sample["resource"].at("service.name"), sample["resource"].at("process.executable.name"));
  }

  for (const char* options : {"--by team", "--where team=a"}) {
    const Json reports = exported(std::string("agent.db ") + options);
    EXPECT_EQ(stacks_of(reports), folded("agent.db"));
    for (const Json& sample : reports) {
      EXPECT_EQ(sample["resource"].at("host.name"), "h1");
      EXPECT_EQ(sample["resource"].at("team"), "a");
    }
  }
}

TEST_F(OtlpAgent, NamesWindowsFromBeforeItWasGivenOnlyFromTheSameBuild) {
  build();
  start({});
  run_app();
  stop();
  const uint64_t in_outer = samples_in_outer(folded("agent.db"));
  ASSERT_GT(in_outer, 0);
  const auto ship_again = [&] {
    const size_t before = receiver_.requests();
    shell("sqlite3 agent.db 'DELETE FROM shipping'");
    ship_all({"--otlp", receiver_.url()});
    return receiver_.samples(before);
  };
  EXPECT_EQ(samples_in_outer(stacks_of(ship_again())), in_outer);

  shell("mkdir debug; mv app debug");
  build("gcc -g -Douter=renamed");
  EXPECT_THAT(ship_again().dump(), AllOf(HasSubstr("app+0x"), Not(HasSubstr("renamed"))));

  shell("unspool symbolize agent.db --debug-dir debug");
  EXPECT_THAT(ship_again().dump(), AllOf(HasSubstr("\"inner\""), HasSubstr("work.c")));
}

TEST_F(OtlpAgent, WaitsAsLongAsItIsAskedAlsoAsItStops) {
  build();
  receiver_.answer(0, http_answer(429, "", "Retry-After: 2\r\n"));
  receiver_.answer(1, http_answer(503, "", "Retry-After: 900\r\n"));
  start({"--otlp", receiver_.url()});
  const auto before = std::chrono::steady_clock::now();
  run_app();
  agent_->await([&] { return receiver_.requests() == 2; });
  EXPECT_GE(std::chrono::steady_clock::now() - before, std::chrono::seconds(2));
  agent_->await_output("Windows wait in the store for 90");
  EXPECT_THAT(stop(), HasSubstr("until the agent next runs"));
  EXPECT_EQ(receiver_.requests(), 2);
}

TEST_F(OtlpAgent, AccountsForEverySampleThatAServerRefuses) {
  build();
  receiver_.answer_all(http_answer(500, number_and_text(13, "broken")));
  start({"--otlp", receiver_.url()});
  run_app();
  agent_->await([&] {
    run_app();
    return receiver_.requests() >= 2;
  });
  const std::string said = stop();
  EXPECT_THAT(said, AllOf(HasSubstr("status 500: broken"), Not(HasSubstr("takes windows again"))));
  uint64_t dropped = 0;
  for (size_t at = 0; (at = said.find("Dropped ", at)) != std::string::npos;)
    dropped += std::stoull(said.substr(at += 8));

  const size_t refused = receiver_.requests();
  receiver_.answer_all(http_answer(200));
  ship_all({"--otlp", receiver_.url()});
  EXPECT_EQ(dropped + sum_of(stacks_of(receiver_.samples(refused))), sum_of(folded("agent.db")));
}

}  // namespace
}  // namespace unspool::test
