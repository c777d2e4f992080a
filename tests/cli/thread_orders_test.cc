// Every order in which threads can end, fork and exec, under every command and engine. See
// tests/programs/thread_orders.c.

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>

#include "cli/recorder.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

constexpr int steps = 20;

const Words orders = {"MainLast",
                      "ThreadExits",
                      "ThreadForks",
                      "MainExecs",
                      "ThreadExecs",
                      "ThreadExecsTwice",
                      "MainFirst",
                      "MainFirstThirdLast",
                      "MainFirstThreadExits",
                      "MainFirstThreadForks",
                      "MainFirstThreadExecs"};

enum class Start : uint8_t { with_command, before_change, after_change };

struct Observer {
  std::string name;
  std::string subcommand;
  std::string engine;
  Start start = Start::with_command;
  std::vector<std::string> environment;
};

const std::vector<Observer> ways = {
    {"Uprobes", "trace", "bpf"},
    {"OlderUprobes", "trace", "bpf", Start::with_command, {"LD_PRELOAD=" + program_path("older_uprobes.so")}},
    {"UprobesBefore", "trace", "bpf", Start::before_change},
    {"UprobesAfter", "trace", "bpf", Start::after_change},
    {"Breakpoints", "trace", "perf"},
    {"BreakpointsBefore", "trace", "perf", Start::before_change},
    {"BreakpointsAfter", "trace", "perf", Start::after_change},
    {"Bpf", "record", "bpf"},
    {"BpfAfter", "record", "bpf", Start::after_change},
    {"Perf", "record", "perf"},
    {"PerfBefore", "record", "perf", Start::before_change},
    {"PerfAfter", "record", "perf", Start::after_change},
    {"Signal", "record", "signal"},
    {"Stack", "stack", "", Start::after_change},
};

uint64_t count_steps(const std::vector<FoldedStack>& stacks, const std::string& caller) {
  uint64_t count = 0;
  for (const FoldedStack& stack : stacks) {
    const Words path = {caller, "step"};
    if (stack.incomplete.empty() && !std::ranges::search(stack.frames, path).empty()) count += stack.count;
  }
  return count;
}

class ThreadOrders : public testing::TestWithParam<std::tuple<size_t, std::string>> {
 protected:
  // Without privilege, a running process's new program is probed a little late.
  bool is_probed_late() const { return way_.name == "BreakpointsBefore" && order_.find("Execs") != std::string::npos; }

  Finished attach_and_finish(Words options, Process& target) {
    options.insert(options.end(), {"-p", std::to_string(target.pid())});
    Process tool = recorder_.start(options);
    tool.await([&] { return access((recorder_.folder() / "unspool.db").c_str(), F_OK) == 0; });
    if (is_probed_late()) {
      target.send("\nlinger\n");
      target.await_output("after_change");
      tool.await([&] { return count_steps(recorder_.read().stacks, "after_change") >= steps; });
    }
    EXPECT_EQ(target.finish().status, 0);
    return tool.finish();
  }

  void expect_steps(const std::string& caller, const Finished& finished) const {
    const uint64_t count = count_steps(recorder_.read().stacks, caller);
    if (way_.subcommand == "record" || is_probed_late()) {
      EXPECT_GE(count, steps) << caller << finished;  // a step lasts for four samples
    } else {
      EXPECT_EQ(count, steps) << caller << finished;
    }
  }

  const Observer& way_ = ways[std::get<0>(GetParam())];
  const std::string order_ = std::get<1>(GetParam());
  Recorder recorder_{way_.engine == "perf" || way_.engine == "signal" ? User::ordinary : User::current, way_.engine,
                     way_.subcommand};
  const std::string program_ = recorder_.install("thread_orders");
};

TEST_P(ThreadOrders, LoseNothing) {
  if (way_.engine == "bpf" && geteuid() != 0) GTEST_SKIP() << "BPF needs root";
  recorder_.launch().environment = way_.environment;
  Words options = way_.subcommand == "trace" ? Words{"-f", "step"} : Words{"-F", "1000"};
  Finished finished;
  if (way_.start == Start::with_command) {
    options.insert(options.end(), {"--", program_, order_});
    finished = recorder_.run(options);
  } else {
    Process target({program_, order_}, recorder_.launch());
    if (way_.start == Start::after_change) target.send("\n");
    target.await_output(way_.start == Start::after_change ? "after_change" : "before_change");
    if (way_.subcommand == "stack") {
      const bool is_in_child = order_.find("Forks") != std::string::npos;
      EXPECT_THAT(output_of({tool_path(), "stack", std::to_string(target.pid())}),
                  HasSubstr(is_in_child ? "go_on" : "after_change"));
      EXPECT_EQ(target.finish().status, 0);
      return;
    }
    finished = attach_and_finish(options, target);
  }
  ASSERT_EQ(finished.status, 0) << finished;
  if (way_.start != Start::after_change) expect_steps("before_change", finished);
  expect_steps("after_change", finished);
}

INSTANTIATE_TEST_SUITE_P(All, ThreadOrders,
                         testing::Combine(testing::Range<size_t>(0, ways.size()), testing::ValuesIn(orders)),
                         [](const auto& test) {
                           return ways[std::get<0>(test.param)].name + "_" + std::get<1>(test.param);
                         });

}  // namespace
}  // namespace unspool::test
