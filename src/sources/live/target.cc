#include "sources/live/target.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <utility>

#include "support/clock.h"
#include "support/descriptor_limit.h"
#include "support/failure.h"
#include "target/procfs.h"

namespace unspool::sources {
namespace {

// How long a command gets to end by itself after a signal.
constexpr uint64_t grace_ns = 2 * second;

Descriptor take_over_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction hang_up = {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup means it
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Descriptor descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!descriptor) throw Failure("cannot watch for signals: {}", error_text());
  return descriptor;
}

bool runs_a_shell(pid_t pid) {
  const std::string program = target::read_program_path(pid);
  bool is_shell = false;
  std::error_code ignored;
  while (const char* shell = getusershell()) is_shell |= std::filesystem::equivalent(program, shell, ignored);
  endusershell();
  return is_shell;
}

// Whether a process is a fork of a program of that name, and carries on its work as a daemon does. A shell's
// background job is none.
bool is_daemon_of(pid_t pid, const std::string& name) {
  return target::read_thread_name(pid, pid) == name && target::is_fork_without_exec(pid) && !runs_a_shell(pid);
}

// As in "12 (app), 15 (sh), 16 (sh), 2 more".
std::string name_processes(std::span<const pid_t> pids) {
  constexpr size_t most_named = 3;
  std::vector<std::string> names;
  for (const pid_t pid : pids.first(std::min(pids.size(), most_named))) {
    names.push_back(fmt::format("{} ({})", pid, target::read_thread_name(pid, pid)));
  }
  if (pids.size() > most_named) names.push_back(fmt::format("{} more", pids.size() - most_named));
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

Target::Target(const TargetOptions& options) : options_(options) {
  if (!options.command.empty()) child_.emplace(options.command);
  raise_descriptor_limit();  // after the fork, so that the command keeps its own limit
  options_.pids.clear();
  for (const pid_t& given : options.pids) {
    const bool is_last_chance = attached_.empty() && &given == &options.pids.back();
    const pid_t pid = is_last_chance ? target::require_process(given) : target::process_of(given);
    if (pid == 0) {
      fmt::print(stderr, "unspool: there is no process {}; going on with the others\n", given);
      continue;
    }
    if (attached_.try_emplace(pid, pid).second) options_.pids.push_back(pid);
  }
  signals_ = take_over_signals();
}

Scope Target::scope() const {
  if (child_) return {Scope::Kind::command, {child_->pid()}, options_.command[0]};
  if (!options_.pids.empty()) return {Scope::Kind::process, options_.pids, ""};
  return {options_.whole_machine ? Scope::Kind::machine : Scope::Kind::cgroup, {}, options_.cgroup};
}

std::string Target::description() const {
  if (child_) return fmt::format("{}", fmt::join(options_.command, " "));
  if (options_.pids.empty()) return options_.whole_machine ? "the whole machine" : "cgroup " + options_.cgroup;
  return fmt::format("pid {}", name_processes(options_.pids));
}

void Target::start(const std::vector<std::string>& environment) {
  if (child_) child_->release(environment);
  if (options_.duration_ns) deadline_ns_ = now_ns() + *options_.duration_ns;
}

bool Target::wait(const std::vector<int>& descriptors, uint64_t timeout_ns) {
  std::vector<pollfd> watched = {{signals_.get(), POLLIN, 0}};
  if (!attached_.empty()) watched.push_back({attached_.begin()->second.descriptor(), POLLIN, 0});
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  if (child_ && has_ended() && !is_in_background_) timeout_ns = std::min(timeout_ns, millisecond);
  timeout_ns = std::min(timeout_ns, deadline_ns_ - std::min(deadline_ns_, now_ns()));
  poll(watched.data(), watched.size(), static_cast<int>((timeout_ns + millisecond - 1) / millisecond));
  if (watched[0].revents != 0) handle_signals();
  return !(child_ ? is_over_ : has_ended()) && now_ns() < deadline_ns_;
}

// A process may fork and end between two looks, so the end takes a look that finds nothing and then a drain that brings
// nothing new.
void Target::follow(std::span<const Event> events, const Engine& engine) {
  constexpr uint64_t longest_start = 200 * millisecond;
  if (!child_) return;
  const bool has_new = add_descendants(events);
  if (!has_ended()) return;
  if (none_to_follow_since_ns_) {
    is_over_ = (!has_new && !engine.expects_new_process()) || now_ns() - *none_to_follow_since_ns_ > longest_start;
  }
  const std::vector<pid_t> survivors = find_survivors();
  const auto followed = std::ranges::find_if(survivors, [&](pid_t pid) {
    return !interrupted_ && (options_.duration_ns || is_daemon_of(pid, child_->last_name()));
  });
  if (followed == survivors.end()) {
    if (!none_to_follow_since_ns_) none_to_follow_since_ns_ = now_ns();
    return;
  }
  none_to_follow_since_ns_.reset();
  is_over_ = false;
  if (std::exchange(is_in_background_, true)) return;
  fmt::print(stderr,
             "unspool: the command goes on in the background as process {}; recording until that ends, or Ctrl-C\n",
             *followed);
}

std::optional<std::string> Target::note_on_survivors() {
  const std::vector<pid_t> survivors = child_ && has_ended() ? find_survivors() : std::vector<pid_t>();
  if (survivors.empty()) return std::nullopt;
  return fmt::format("The command has left processes running in the background: {}.{}", name_processes(survivors),
                     is_in_background_ || interrupted_ ? "" : " With -d TIME, the recording goes on with them.");
}

void Target::handle_signals() {
  signalfd_siginfo signal = {};
  while (read(signals_.get(), &signal, sizeof signal) > 0) {
    if (signal.ssi_signo == SIGCHLD) continue;
    const bool reached_child = signal.ssi_code == SI_KERNEL;  // a terminal signals the whole group
    if (child_ && !reached_child && !has_ended()) kill(child_->pid(), static_cast<int>(signal.ssi_signo));
    deadline_ns_ = std::min(deadline_ns_, child_ && !interrupted_ && !has_ended() ? now_ns() + grace_ns : 0);
    interrupted_ = true;
  }
}

bool Target::has_ended() {
  if (child_) return child_->status().has_value();
  while (!attached_.empty() && attached_.begin()->second.has_ended()) attached_.erase(attached_.begin());
  return !options_.pids.empty() && attached_.empty();
}

void Target::abandon() {
  if (child_ && !has_ended()) fmt::print(stderr, "unspool: the command runs on as process {}\n", child_->pid());
}

int Target::finish() {
  if (!child_) return 0;
  if (const std::optional<int> status = child_->status()) return *status;
  kill(child_->pid(), SIGTERM);
  deadline_ns_ = now_ns() + grace_ns;
  while (!has_ended() && wait({}, grace_ns)) {
  }
  const std::optional<int> status = child_->status();
  if (!status) fmt::print(stderr, "unspool: the command ignored SIGTERM, and runs on as process {}\n", child_->pid());
  const bool ended_by_us = status.value_or(128 + SIGTERM) == 128 + SIGTERM;
  return ended_by_us ? (interrupted_ ? 128 + SIGINT : 0) : *status;
}

// True if any process is new.
bool Target::add_descendants(std::span<const Event> events) {
  bool has_new = false;
  for (const Event& event : events) {
    const auto* renamed = std::get_if<Renamed>(&event.what);
    const bool is_start = std::holds_alternative<Forked>(event.what) || (renamed != nullptr && renamed->by_exec);
    if (!is_start || event.pid != event.tid) continue;
    has_new = true;
    descendants_[static_cast<pid_t>(event.pid)] = now_ns(CLOCK_REALTIME);
  }
  if (descendants_.size() > prune_at_) {
    std::erase_if(descendants_, [](const auto& entry) { return getpgid(entry.first) < 0; });
    prune_at_ += descendants_.size();
  }
  return has_new;
}

std::vector<pid_t> Target::find_survivors() {
  std::vector<pid_t> pids;
  std::erase_if(descendants_, [&](const auto& entry) {
    const auto [pid, seen_ns] = entry;
    const bool runs = !std::ranges::all_of(target::list_threads(pid), target::has_ended) &&
                      target::read_process_facts(pid).value_or(target::ProcessFacts()).start_unix_ns <= seen_ns;
    if (runs) pids.push_back(pid);
    return !runs;
  });
  return pids;
}

}  // namespace unspool::sources
