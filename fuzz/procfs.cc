// The kernel's files of text. The parts: the name of a reader; the text, which it gets for any file in /proc or /sys;
// and for "events" what that lists.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "binary/kernel_symbols.h"
#include "files.h"
#include "input.h"
#include "library/kernel_mappings.h"
#include "library/system.h"
#include "sources/live/thread_status.h"
#include "sources/perf/event_names.h"
#include "sources/perf/perf_ring.h"
#include "store/fleet/cgroup_labels.h"
#include "support/clock.h"
#include "support/mounts.h"
#include "support/text.h"
#include "target/kernel_identity.h"
#include "target/procfs.h"

namespace unspool::fuzz {
namespace {

Descriptor kernel_file;

// Only while it lives, because libFuzzer reads /proc too.
struct KernelText {
  explicit KernelText(std::string_view text) { kernel_file = memory_file(text); }
  ~KernelText() { kernel_file.close(); }
};

std::string redirected(std::string_view path) {
  const bool is_kernels =
      path.starts_with("/sys/") || (path.starts_with("/proc/") && !path.starts_with("/proc/self/fd/"));
  return kernel_file && is_kernels ? path_in_proc(kernel_file) : std::string(path);
}

std::vector<target::MappingInfo> read_any_maps(std::string_view text) {
  const KernelText maps(text);
  std::vector<target::MappingInfo> mappings = target::read_mappings(getpid());
  const uint64_t address = mappings.empty() ? 0 : mappings.back().start;
  library::KernelMapping found;
  if (library::find_executable_mapping(address, found))
    require(found.start <= address && address < found.end, "a mapping holds its address");
  std::array<char, 32> path;
  library::find_mapped_file(address, path.data(), path.size());
  touch(path.data());
  return mappings;
}

// The tool and the library have a reader each. They must agree on lines that the kernel could have written.
void read_maps(Input& input) {
  std::string text;
  std::vector<target::MappingInfo> written;
  for (const target::MappingInfo& mapping : read_any_maps(text_of(input.next_part()))) {
    if (mapping.start >= mapping.end || (!written.empty() && mapping.start < written.back().end)) continue;
    if (!mapping.path.starts_with('/')) continue;
    text += fmt::format("{:x}-{:x} r-{}p {:08x} fe:01 {}    {} (deleted)\n", mapping.start, mapping.end,
                        mapping.executable ? 'x' : '-', mapping.offset, mapping.inode, mapping.path);
    written.push_back(mapping);
  }
  if (written.empty()) return;
  const KernelText maps(text);
  const target::MappingInfo& last = written.back();
  library::KernelMapping found;
  require(library::find_executable_mapping(last.end - 1, found) == last.executable && found.start == last.start,
          "both readers find the same mapping");
  std::string path(text.size(), '\0');
  require(library::find_mapped_file(last.start, path.data(), path.size()) == last.inode, "both find the same inode");
  require(last.inode == 0 || path.starts_with(last.path + '\0'), "both find the same path");
}

void read_process(Input& input) {
  const KernelText files(text_of(input.next_part()));
  const pid_t pid = getpid();
  target::read_thread_name(pid, pid);
  require(target::read_command_line(pid).find('\0') == std::string::npos, "a command line is one string");
  target::process_of(pid);
  target::read_stat_field(pid, target::StatField::start_of_stack);
  target::read_resident_bytes(pid);
  target::read_process_facts(pid);
  const std::optional<target::BlockedAt> blocked = target::read_blocked_at(pid, pid);
  target::read_switch_count(pid);
  target::has_ended(pid);
  target::is_stopped(pid);
  sources::read_blocked_state(pid);
  sources::read_last_cpu(pid, pid);
  sources::read_own_id(pid);
  // With another address than the call's, no mutex is read from our memory.
  sources::read_mutex_waits(pid, {{pid, blocked ? ~blocked->first_argument : 1}});
  monotonic_offset_ns(pid);
}

void read_machine(Input& input) {
  const KernelText files(text_of(input.next_part()));
  list_mounts();
  target::running_kernel();
  target::list_cgroup("/sys/none");
  const std::vector<int> cpus = sources::online_cpus();
  require(std::ranges::adjacent_find(cpus, std::greater_equal()) == cpus.end(), "each CPU is listed once");
}

void read_kallsyms(Input& input) {
  const std::string_view text = text_of(input.next_part());
  const binary::KernelSymbols symbols(text);
  symbols.address_of("_text");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const uint64_t address = take_number(line, 16);
    const auto [name, module] = symbols.find_function(address);
    require(text.find(name) != std::string_view::npos, "a name is from the list");
    require(symbols.start_of_module(module) <= address, "a module starts before its functions");
  }
}

void read_cgroup_path(Input& input) {
  const std::string_view path = text_of(input.next_part());
  const store::CgroupLabels labels(path);
  for (const std::string_view key : store::CgroupLabels::keys)
    require(labels.find(key)->find('/') == std::string::npos, "a label is from one part of the path");
  require(path.empty() || store::is_within_cgroup(path, path), "a cgroup is within itself");
}

// The parts: the text of -e; a PMU's type, two of its formats and an alias; the tracepoints.
void read_events(Input& input) {
  constexpr size_t longest_list = 64;  // a name that is unknown is compared with all that are known
  const sources::SamplingOptions options = {
      .events = {std::string(text_of(input.next_part()).substr(0, longest_list))}};
  for (const char* name : {"pmus/cpu/type", "pmus/cpu/format/event", "pmus/cpu/format/umask", "pmus/cpu/events/alias",
                           "tracing/available_events"}) {
    temporary_file(name, text_of(input.next_part()));
  }
  static const std::string id = temporary_file("tracing/events/sched/switch/id", "7\n");
  const KernelText mounts(fmt::format("none {}/tracing tracefs rw 0 0\n", temporary_folder().string()));
  for (const sources::NamedEvent& event : sources::parse_events(options, temporary_folder() / "pmus").counters)
    require(event.attributes.sample_period >> 63 == 0, "the kernel takes the period");
}

}  // namespace

void fuzz(Input& input) {
  static const std::map<std::string_view, void (*)(Input&)> readers = {
      {"maps", read_maps},         {"process", read_process},    {"machine", read_machine},
      {"kallsyms", read_kallsyms}, {"cgroup", read_cgroup_path}, {"events", read_events}};
  if (const auto reader = readers.find(text_of(input.next_part())); reader != readers.end()) reader->second(input);
}

}  // namespace unspool::fuzz

// The linker sends the tool's calls of open() here. None of them creates a file.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" int __wrap_open(const char* path, int flags) {
  return openat(AT_FDCWD, unspool::fuzz::redirected(path).c_str(), flags);
}

// The library's calls.
extern "C" int64_t unspool_local_syscall(uint64_t a, uint64_t b, uint64_t c, uint64_t, uint64_t, uint64_t,
                                         long number) {
  if (number == SYS_openat) return __wrap_open(reinterpret_cast<const char*>(b), static_cast<int>(c));
  return syscall(number, a, b, c);
}
