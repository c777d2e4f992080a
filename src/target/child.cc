#include "target/child.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "support/clock.h"
#include "support/failure.h"
#include "target/procfs.h"

namespace unspool::target {
namespace {

// The word to go is the settings, each ended by a zero, and one more zero. A recorder that dies says no such thing.
bool receive_environment(int channel) {
  std::string setting;
  for (char letter = 0; read(channel, &letter, 1) == 1;) {
    if (letter != '\0') {
      setting += letter;
    } else if (setting.empty()) {
      return true;
    } else {
      putenv(strdup(std::exchange(setting, "").c_str()));
    }
  }
  return false;
}

// The channel closes on a successful exec, and carries errno after a failed one.
[[noreturn]] void wait_and_exec(int channel, char* const* arguments) {
  if (receive_environment(channel)) {
    execvp(arguments[0], arguments);
    const int error = errno;
    send(channel, &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(127);
}

}  // namespace

Child::Child(const std::vector<std::string>& command) : program_(command.at(0)) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);

  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw Failure("cannot start {}: {}", program_, error_text());
  }
  channel_ = Descriptor(ends[0]);
  const Descriptor childs_end(ends[1]);
  pid_ = fork();
  if (pid_ < 0) throw Failure("cannot start {}: {}", program_, error_text());
  if (pid_ == 0) {
    channel_.close();
    wait_and_exec(childs_end.get(), arguments.data());
  }
  (void)std::signal(SIGCHLD, SIG_DFL);  // if it came to us ignored, the exit status would be thrown away
}

Child::~Child() {
  if (!channel_) return;
  channel_.close();
  waitpid(pid_, nullptr, 0);
}

void Child::release(const std::vector<std::string>& environment) {
  allow_exec(environment);
  await_exec();
}

void Child::allow_exec(const std::vector<std::string>& environment) {
  std::string message;
  for (const std::string& setting : environment) message += setting + '\0';
  if (send(channel_.get(), message.c_str(), message.size() + 1, MSG_NOSIGNAL) < 0)
    throw Failure("cannot run {}: {}", program_, error_text());
}

void Child::await_exec() {
  int error = 0;
  while (read(channel_.get(), &error, sizeof error) < 0 && errno == EINTR) {
  }
  if (error == ENOENT && program_.find('/') == std::string::npos) {
    throw Failure("cannot run {}: command not found; install it, or give its path", program_);
  }
  if (error != 0) throw Failure("cannot run {}: {}", program_, error_text(error));
  channel_.close();
}

std::optional<int> Child::status() {
  int raw = 0;
  rusage usage = {};
  // A stop for ptrace is left for the thread that traces.
  siginfo_t info = {};
  const bool has_ended = !status_ && waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                         info.si_pid == pid_ && info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED;
  if (has_ended) last_name_ = read_thread_name(pid_, pid_);
  if (has_ended && wait4(pid_, &raw, WNOHANG, &usage) == pid_) {
    status_ = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
    fatal_signal_ = WIFSIGNALED(raw) ? WTERMSIG(raw) : 0;
    cpu_ns_ = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * second +
              (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
  }
  return status_;
}

}  // namespace unspool::target
