#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"

namespace unspool::test {

using Words = std::vector<std::string>;

// A recording as `unspool report` gives it.
struct Recording {
  std::vector<FoldedStack> stacks;
  uint64_t samples = 0;
  uint64_t complete = 0;  // by the unwinder; a runtime's frames among them may be unread
  uint64_t lost = 0;
  uint64_t derived = 0;
  uint64_t unsampled = 0;  // sampling periods, which are not among the stacks
};

enum class User { current, ordinary };

// Runs the tool in a folder of its own, where `record` leaves unspool.db.
class Recorder {
 public:
  explicit Recorder(User user = User::current, std::string engine = "perf", std::string subcommand = "record");

  const TempFolder& folder() const { return folder_; }
  Launch& launch() { return launch_; }

  // Copies a test program to where this user can run it, and returns its new path.
  std::string install(const std::string& program) const;

  // `unspool SUBCOMMAND ARGUMENTS`, with the engine.
  Words command(const Words& arguments) const;

  Process start(const Words& arguments) const { return Process(command(arguments), launch_); }
  Finished run(const Words& arguments) const { return start(arguments).finish(); }

  // Runs, expecting success, and reads the result.
  Recording record(const Words& arguments) const;
  Recording read(const std::string& file = "unspool.db") const;

  // The weight of the event under each function, and under "" all of it.
  std::map<std::string, uint64_t> amounts(const std::string& event, const Words& options = {}) const;

  // Returns once the running recorder has committed enough samples to judge.
  void await_samples(Process& recorder) const;

 private:
  TempFolder folder_;
  Launch launch_;
  std::string engine_;
  std::string subcommand_;
  std::string tool_ = tool_path();
};

}  // namespace unspool::test
