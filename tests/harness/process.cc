#include "harness/process.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace unspool::test {
namespace {

using Streams = std::array<int, 3>;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

// Fills in the two ends of the three standard streams.
void open_pipes(Streams& parent, Streams& child) {
  for (size_t stream = 0; stream < parent.size(); ++stream) {
    std::array<int, 2> ends;
    checked(pipe2(ends.data(), O_CLOEXEC), "pipe2");
    parent[stream] = ends[stream == STDIN_FILENO ? 1 : 0];
    child[stream] = ends[stream == STDIN_FILENO ? 0 : 1];
  }
}

void open_terminal(Streams& parent, Streams& child) {
  const winsize size = {.ws_row = 24, .ws_col = 80};
  int master = -1;
  int slave = -1;
  checked(openpty(&master, &slave, nullptr, nullptr, &size), "openpty");
  const auto copy = [](int original) { return checked(fcntl(original, F_DUPFD_CLOEXEC, 3), "fcntl"); };
  parent = {copy(master), -1, copy(master)};
  child = {copy(slave), copy(slave), copy(slave)};
  close(master);
  close(slave);
}

bool become(uid_t user) { return setgroups(0, nullptr) == 0 && setgid(user) == 0 && setuid(user) == 0; }

// A test started in the background of a shell ignores SIGINT, and the command would inherit that.
void restore_signals() {
  for (int number = 1; number < NSIG; ++number) (void)std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

[[noreturn]] void execute(std::vector<std::string> command, Launch launch, const Streams& streams) {
  setsid();
  for (int stream = 0; stream < 3; ++stream) dup2(streams[stream], stream);
  if (launch.terminal) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  restore_signals();
  for (std::string& setting : launch.environment) putenv(setting.data());
  std::vector<char*> words(command.size() + 1);
  for (size_t index = 0; index < command.size(); ++index) words[index] = command[index].data();
  if ((launch.folder.empty() || chdir(launch.folder.c_str()) == 0) && (!launch.user || become(*launch.user))) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // after the change of user, which clears it
    execvp(words[0], words.data());
  }
  std::perror(words[0]);
  _exit(127);
}

void close_stream(int& descriptor) {
  if (descriptor >= 0) close(std::exchange(descriptor, -1));
}

void drain(int& descriptor, std::string& text) {
  std::array<char, 65536> buffer;
  while (descriptor >= 0) {
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (count > 0) text.append(buffer.data(), count);
    if (count <= 0) close_stream(descriptor);
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
  return stream << "status " << finished.status << "\n--- output\n" << finished.out << "--- errors\n" << finished.err;
}

Process::Process(const std::vector<std::string>& command, const Launch& launch)
    : name_(command.at(0)), deadline_(std::chrono::steady_clock::now() + launch.timeout), unsent_(launch.input) {
  Streams parent;
  Streams child;
  (launch.terminal ? open_terminal : open_pipes)(parent, child);
  pid_ = checked(fork(), "fork");
  if (pid_ == 0) execute(command, launch, child);
  close(child[STDOUT_FILENO]);
  close(child[STDERR_FILENO]);
  input_reader_ = child[STDIN_FILENO];
  input_ = parent[STDIN_FILENO];
  output_ = parent[STDOUT_FILENO];
  errors_ = parent[STDERR_FILENO];
  for (const int descriptor : parent) {
    if (descriptor >= 0) fcntl(descriptor, F_SETFL, O_NONBLOCK);
  }
}

// The process is reaped only here, so until now no other can have taken its id.
Process::~Process() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  for (int* descriptor : {&input_, &output_, &errors_, &input_reader_}) close_stream(*descriptor);
}

void Process::signal(int number) const { checked(kill(pid_, number), "kill"); }

void Process::send(std::string_view input) {
  unsent_ += input;
  exchange();
}

void Process::await(const std::function<bool()>& condition) {
  while (true) {
    const bool ended = has_ended();
    exchange();
    if (condition()) return;
    if (ended) throw std::runtime_error(name_ + " ended too early:\n" + result_.out + result_.err);
  }
}

void Process::await_output(std::string_view text) {
  await([&] { return result_.out.find(text) != std::string::npos || result_.err.find(text) != std::string::npos; });
}

Finished Process::finish() {
  while (!has_ended()) {
    if (unsent_.empty()) close_stream(input_);
    exchange();
  }
  close_stream(input_);  // a child may have outlived the command
  drain(output_, result_.out);
  drain(errors_, result_.err);
  siginfo_t ending = {};
  checked(waitid(P_PID, pid_, &ending, WEXITED | WNOWAIT), "waitid");
  result_.status = ending.si_code == CLD_EXITED ? ending.si_status : -ending.si_status;
  return result_;
}

bool Process::has_ended() const {
  siginfo_t ending = {};
  checked(waitid(P_PID, pid_, &ending, WEXITED | WNOHANG | WNOWAIT), "waitid");
  return ending.si_pid != 0;
}

// Moves whatever can be moved on the three streams, after waiting a moment for there to be something.
void Process::exchange() {
  if (std::chrono::steady_clock::now() > deadline_) {
    throw std::runtime_error(name_ + " timed out:\n" + result_.out + result_.err);
  }
  std::array<pollfd, 3> streams = {
      {{unsent_.empty() ? -1 : input_, POLLOUT, 0}, {output_, POLLIN, 0}, {errors_, POLLIN, 0}}};
  poll(streams.data(), streams.size(), 2);
  if (streams[0].revents & POLLOUT) {
    const ssize_t count = write(input_, unsent_.data(), unsent_.size());
    if (count > 0) unsent_.erase(0, count);
  }
  drain(output_, result_.out);
  drain(errors_, result_.err);
}

Finished run(const std::vector<std::string>& command, const Launch& launch) {
  return Process(command, launch).finish();
}

std::string output_of(const std::vector<std::string>& command, const Launch& launch) {
  Finished finished = run(command, launch);
  if (finished.status == 0) return std::move(finished.out);
  std::ostringstream message;
  for (const std::string& word : command) message << word << ' ';
  message << "failed with " << finished;
  throw std::runtime_error(message.str());
}

}  // namespace unspool::test
