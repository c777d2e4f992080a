#include "target/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <string_view>

#include "support/clock.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/text.h"
#include "target/proc_status.h"

namespace unspool::target {
namespace {

std::vector<pid_t> numbered_entries(const std::string& folder) {
  std::vector<pid_t> numbers;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return numbers;
  while (const dirent* entry = readdir(listing)) {
    std::string_view name = entry->d_name;
    if (const uint64_t number = take_number(name)) numbers.push_back(static_cast<pid_t>(number));
  }
  closedir(listing);
  return numbers;
}

// The second field is the name, which may hold anything.
uint64_t read_field_of_stat(const std::string& path, StatField field) {
  const std::string stat = read_file(path).value_or("");
  std::string_view fields = std::string_view(stat).substr(stat.rfind(')') + 1);
  for (int number = 2; number < static_cast<int>(field); ++number) take_until(fields, ' ');
  return take_number(fields);
}

MappingInfo parse_mapping(std::string_view line) {
  MappingInfo mapping;
  mapping.start = take_number(line, 16);
  mapping.end = take_number(line, 16);
  mapping.executable = take_until(line, ' ').find('x') != std::string_view::npos;
  mapping.offset = take_number(line, 16);
  take_until(line, ' ');  // the device, which differs from stat's on overlayfs and btrfs
  mapping.inode = take_number(line);
  mapping.set_path(line.substr(std::min(line.find_first_not_of(' '), line.size())));
  return mapping;
}

}  // namespace

void MappingInfo::set_path(std::string_view reported) {
  constexpr std::string_view deleted = " (deleted)";
  if (reported.ends_with(deleted)) reported.remove_suffix(deleted.size());
  const bool names_a_file = reported.starts_with('/') && !reported.starts_with("//") && reported != "/dev/zero" &&
                            reported != "/anon_hugepage" && !reported.starts_with("/SYSV");
  path = names_a_file || reported == "[vdso]" ? reported : "";
  if (path == "[vdso]" && end <= UINT32_MAX) path = narrow_vdso_path;
}

std::vector<MappingInfo> read_mappings(pid_t pid) {
  std::string text = read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
  // A main thread that has exited shows no mappings, though the other threads still have them.
  for (const pid_t tid : text.empty() ? list_threads(pid) : std::vector<pid_t>()) {
    if (text.empty()) text = read_file(fmt::format("/proc/{}/maps", tid)).value_or("");
  }
  std::vector<MappingInfo> mappings;
  for (std::string_view rest = text; !rest.empty();) mappings.push_back(parse_mapping(take_until(rest, '\n')));
  return mappings;
}

std::vector<pid_t> list_threads(pid_t pid) { return numbered_entries(fmt::format("/proc/{}/task", pid)); }

std::string read_thread_name(pid_t pid, pid_t tid) {
  std::string name = read_file(fmt::format("/proc/{}/task/{}/comm", pid, tid)).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::string read_command_line(pid_t pid) {
  std::string text(1024, '\0');
  const Descriptor file(open(fmt::format("/proc/{}/cmdline", pid).c_str(), O_RDONLY | O_CLOEXEC));
  text.resize(std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0));
  std::ranges::replace(text, '\0', ' ');
  text.resize(text.find_last_not_of(' ') + 1);
  return text;
}

std::string path_of_mapped_file(pid_t pid, const MappingInfo& mapping) {
  return fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.start, mapping.end);
}

std::string read_program_path(pid_t pid) {
  std::error_code ignored;
  MappingInfo program;
  program.set_path(std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored).string());
  return program.path;
}

std::string read_program_name(pid_t pid) { return std::string(base_name(read_program_path(pid))); }

pid_t process_of(pid_t tid) { return static_cast<pid_t>(ProcStatus(tid).number("Tgid")); }

pid_t require_process(pid_t tid) {
  const pid_t pid = process_of(tid);
  if (pid == 0) throw Failure("there is no process {}; 'ps -e' lists those that there are", tid);
  return pid;
}

uint64_t read_stat_field(pid_t pid, StatField field) {
  return read_field_of_stat(fmt::format("/proc/{}/stat", pid), field);
}

uint64_t read_stat_field(pid_t pid, pid_t tid, StatField field) {
  return read_field_of_stat(fmt::format("/proc/{}/task/{}/stat", pid, tid), field);
}

bool is_fork_without_exec(pid_t pid) {
  constexpr uint64_t flag = 0x40;  // PF_FORKNOEXEC
  return (read_stat_field(pid, StatField::flags) & flag) != 0;
}

std::optional<ProcessFacts> read_process_facts(pid_t pid) {
  const ProcStatus status(pid);
  const uint64_t start_ticks = read_stat_field(pid, StatField::start_ticks);
  std::error_code error;
  const auto is_ours = [&](const char* link) {
    return std::filesystem::equivalent(fmt::format("/proc/{}/{}", pid, link), fmt::format("/proc/self/{}", link),
                                       error);
  };
  const bool shares_our_mounts = is_ours("ns/mnt") && is_ours("root");
  if (status.empty() || error) return std::nullopt;
  const uint64_t since_boot_ns = start_ticks * (second / sysconf(_SC_CLK_TCK));
  return ProcessFacts{static_cast<pid_t>(status.number("NStgid", pid)), static_cast<uid_t>(status.number("Uid")),
                      now_ns(CLOCK_REALTIME) - now_ns(CLOCK_BOOTTIME) + since_boot_ns, shares_our_mounts};
}

std::vector<pid_t> list_all_processes() { return numbered_entries("/proc"); }

std::string read_cgroup_path(pid_t pid, pid_t tid) {
  const std::string text = read_file(fmt::format("/proc/{}/task/{}/cgroup", pid, tid)).value_or("");
  for (std::string_view rest = text; !rest.empty();) {
    if (const std::string_view line = take_until(rest, '\n'); line.starts_with("0::"))
      return std::string(line.substr(3));
  }
  return "";
}

std::vector<pid_t> list_cgroup_members(const std::string& folder) {
  std::vector<pid_t> pids;
  const std::string text = read_file(folder + "/cgroup.procs").value_or("");
  for (std::string_view rest = text; !rest.empty();) {
    if (const uint64_t pid = take_number(rest)) pids.push_back(static_cast<pid_t>(pid));
  }
  return pids;
}

bool is_own_cgroup(const std::string& folder) { return std::ranges::count(list_cgroup_members(folder), getpid()) > 0; }

std::vector<pid_t> list_cgroup(const std::string& folder) {
  std::vector<pid_t> pids = list_cgroup_members(folder);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->is_directory(error)) std::ranges::copy(list_cgroup(entry->path()), std::back_inserter(pids));
  }
  return pids;
}

ResidentBytes read_resident_bytes(pid_t pid) {
  const std::string line = read_file(fmt::format("/proc/{}/statm", pid)).value_or("");
  std::string_view rest = line;
  take_number(rest);
  const uint64_t resident = take_number(rest) * getpagesize();
  const uint64_t shared = std::min(resident, take_number(rest) * getpagesize());
  return {resident - shared, shared};
}

// The line is "running", or a system call's number and arguments if there is one, then sp and pc.
std::optional<BlockedAt> read_blocked_at(pid_t pid, pid_t tid) {
  const std::string line = read_file(fmt::format("/proc/{}/task/{}/syscall", pid, tid)).value_or("");
  constexpr std::string_view before_number = " 0x";
  const size_t pc_at = line.rfind(before_number);
  const size_t sp_at =
      pc_at != std::string::npos && pc_at > 0 ? line.rfind(before_number, pc_at - 1) : std::string::npos;
  if (sp_at == std::string::npos) return std::nullopt;
  const auto number_at = [&](size_t at) {
    std::string_view digits = std::string_view(line).substr(at + before_number.size());
    return take_number(digits, 16);
  };
  const BlockedAt blocked = {number_at(sp_at), number_at(pc_at), std::strtol(line.c_str(), nullptr, 10),
                             number_at(line.find(before_number))};
  return blocked.pc != 0 ? std::optional(blocked) : std::nullopt;
}

std::vector<pid_t> list_process_trees(const std::vector<pid_t>& roots) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t other : list_all_processes()) {
    if (other != getpid() && std::ranges::count(roots, other) == 0)
      children.emplace(static_cast<pid_t>(ProcStatus(other).number("PPid")), other);
  }
  std::vector<pid_t> tree = roots;
  for (size_t i = 0; i < tree.size(); ++i) {
    const auto [first, last] = children.equal_range(tree[i]);
    for (auto child = first; child != last; ++child) tree.push_back(child->second);
  }
  return tree;
}

uint64_t read_switch_count(pid_t tid) { return ProcStatus(tid).number("voluntary_ctxt_switches"); }

bool has_ended(pid_t tid) {
  const ProcStatus status(tid);
  return status.empty() || status.is_in_state("ZX");
}

bool is_stopped(pid_t tid) { return ProcStatus(tid).is_in_state("Tt"); }

pid_t find_live_thread(pid_t pid) {
  const std::vector<pid_t> threads = has_ended(pid) ? list_threads(pid) : std::vector<pid_t>();
  const auto live = std::ranges::find_if_not(threads, has_ended);
  return live != threads.end() ? *live : pid;
}

}  // namespace unspool::target
