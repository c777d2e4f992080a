#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace unspool::test {

struct Launch {
  std::string folder;                    // the working directory; empty for the test's own
  std::vector<std::string> environment;  // NAME=VALUE, added to the test's own
  std::string input;
  std::optional<uid_t> user;  // also the group; needs root
  bool terminal = false;      // all three streams are one 80-column terminal, whose output lands in Finished::err
  std::chrono::seconds timeout{120};
};

struct Finished {
  int status = 0;  // the exit status, or minus the signal that killed it
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Finished& finished);

// A command running in the background, in a session of its own. Whatever is left of its process group dies with this
// object. Every wait throws once the launch's time-out has passed.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command, const Launch& launch = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  void signal(int number) const;
  void send(std::string_view input);

  // These throw if the command ends first.
  void await(const std::function<bool()>& condition);
  void await_output(std::string_view text);  // on either stream

  // Closes the standard input and waits for the end.
  Finished finish();

 private:
  bool has_ended() const;
  void exchange();

  std::string name_;
  std::chrono::steady_clock::time_point deadline_;
  pid_t pid_ = 0;
  int input_ = -1;
  int output_ = -1;
  int errors_ = -1;
  int input_reader_ = -1;  // held open, so that writing never raises SIGPIPE
  std::string unsent_;
  Finished result_;
};

// Runs a command, found on PATH, to its end. One that cannot be started gives status 127.
Finished run(const std::vector<std::string>& command, const Launch& launch = {});

// The standard output of a command that must succeed. Throws if it does not.
std::string output_of(const std::vector<std::string>& command, const Launch& launch = {});

}  // namespace unspool::test
