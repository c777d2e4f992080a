#pragma once

#include <gtest/gtest.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "cli/recorder.h"

namespace unspool::test {

// Runs `unspool trace`: with uprobes as root, and with hardware breakpoints as an ordinary user.
class TraceFixture : public testing::Test {
 protected:
  explicit TraceFixture(User user = User::current)
      : user_(user), recorder_(user, user == User::current ? "bpf" : "auto", "trace") {}

  void SetUp() override {
    if (user_ == User::current && geteuid() != 0) GTEST_SKIP() << "uprobes need root";
  }

  Finished trace(Words options, const Words& command) {
    options.emplace_back("--");
    options.insert(options.end(), command.begin(), command.end());
    return recorder_.run(options);
  }

  nlohmann::json report() const {
    return nlohmann::json::parse(
        output_of({tool_path(), "report", "--format", "json", recorder_.folder() / "unspool.db"}));
  }

  // Calls and returns, by function.
  std::map<std::string, std::pair<int, int>> totals() const {
    std::map<std::string, std::pair<int, int>> result;
    for (const nlohmann::json& function : nlohmann::json(report().at("trace").at("functions"))) {
      result[function.at("name")] = {function.at("calls"), function.at("returned")};
    }
    return result;
  }

  // Each from the last frame that is one of `roots`. All must be complete.
  std::map<std::string, uint64_t> paths(const Words& roots) const {
    std::map<std::string, uint64_t> counts;
    for (const FoldedStack& stack : recorder_.read().stacks) {
      std::string path = stack.incomplete;
      for (const std::string& frame : stack.frames) {
        if (stack.incomplete.empty() && std::ranges::count(roots, frame) > 0) path.clear();
        path.append(path.empty() ? "" : ";").append(frame);
      }
      counts[path] += stack.count;
    }
    return counts;
  }

  // The file appears once the probes are in place.
  void await_recording(Process& tracer) {
    tracer.await([&] { return access((recorder_.folder() / "unspool.db").c_str(), F_OK) == 0; });
  }

  User user_;
  Recorder recorder_;
};

template <class Fixture>
class OnEitherEngine : public testing::WithParamInterface<User>, public Fixture {
 protected:
  OnEitherEngine() : Fixture(GetParam()) {}
};

#define INSTANTIATE_ON_EITHER_ENGINE(suite)                                              \
  INSTANTIATE_TEST_SUITE_P(Trace, suite, testing::Values(User::current, User::ordinary), \
                           [](const auto& test) { return test.param == User::current ? "Uprobes" : "Breakpoints"; })

}  // namespace unspool::test
