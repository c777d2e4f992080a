#pragma once

// What /proc says about a running process. One that has gone gives empty answers.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace unspool::target {

constexpr std::string_view narrow_vdso_path = "[vdso32]";  // as perf calls that of a 32-bit process

// A mapping as the kernel reports it, in /proc or in an event.
struct MappingInfo {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  bool executable = false;
  std::string path;      // empty for anonymous memory; without " (deleted)"
  std::string build_id;  // in hex, if the kernel gave it
  uint64_t inode = 0;    // if it gave this instead
  // Only an event tells these.
  uint64_t device = 0;
  uint32_t generation = 0;  // of the inode
  uint64_t mapped_ns = 0;

  // Drops the marks that the kernel puts on anonymous and deleted files. It needs `end`.
  void set_path(std::string_view reported);
};

std::vector<MappingInfo> read_mappings(pid_t pid);
std::vector<pid_t> list_threads(pid_t pid);
std::string read_thread_name(pid_t pid, pid_t tid);

// Its arguments with spaces between them, or the title that it has given itself; at most the first 1,024 bytes.
std::string read_command_line(pid_t pid);

// A link to the very file, even if that has been deleted. It needs privilege.
std::string path_of_mapped_file(pid_t pid, const MappingInfo& mapping);

// The path of its program, and the last part of that.
std::string read_program_path(pid_t pid);
std::string read_program_name(pid_t pid);

// The process of a thread, which may be its main thread. If there is no such thread, 0 or Failure.
pid_t process_of(pid_t tid);
pid_t require_process(pid_t tid);

// By their numbers in proc(5).
enum class StatField : uint8_t {
  flags = 9,
  childrens_user_ticks = 16,
  childrens_system_ticks = 17,
  start_ticks = 22,
  start_of_code = 26,
  start_of_stack = 28,
  last_cpu = 39,
};

// The first adds up all the threads of the process, and the second is of one.
uint64_t read_stat_field(pid_t pid, StatField field);
uint64_t read_stat_field(pid_t pid, pid_t tid, StatField field);
bool is_fork_without_exec(pid_t pid);

struct ResidentBytes {
  uint64_t anonymous = 0;
  uint64_t shared = 0;  // files and shared memory
};

ResidentBytes read_resident_bytes(pid_t pid);

struct ProcessFacts {
  pid_t own_pid = 0;  // in its own namespace
  uid_t user = 0;
  uint64_t start_unix_ns = 0;
  bool shares_our_mounts = true;
};

std::optional<ProcessFacts> read_process_facts(pid_t pid);

// The `roots` and all their descendants, each once and without the calling process. Parents precede their children,
// unless those are roots.
std::vector<pid_t> list_process_trees(const std::vector<pid_t>& roots);

std::vector<pid_t> list_all_processes();

// Within the hierarchy of version 2. Empty if the thread is in none.
std::string read_cgroup_path(pid_t pid, pid_t tid);

// The processes of our pid namespace that are directly in a cgroup, and whether we are one of them.
std::vector<pid_t> list_cgroup_members(const std::string& folder);
bool is_own_cgroup(const std::string& folder);

// The processes in a cgroup and those below it.
std::vector<pid_t> list_cgroup(const std::string& folder);

struct BlockedAt {
  uint64_t sp = 0;
  uint64_t pc = 0;
  int64_t call = -1;  // the system call's number, if it is in one
  uint64_t first_argument = 0;
};

// Where a thread entered the kernel, if it is blocked there.
std::optional<BlockedAt> read_blocked_at(pid_t pid, pid_t tid);

// A number that changes each time that the thread blocks.
uint64_t read_switch_count(pid_t tid);

// True also for a main thread that has exited, which stays listed while the others run.
bool has_ended(pid_t tid);

// By a signal or a debugger.
bool is_stopped(pid_t tid);

// The main thread unless that has ended, in which case /proc shows the process's memory and files only under another.
pid_t find_live_thread(pid_t pid);

}  // namespace unspool::target
