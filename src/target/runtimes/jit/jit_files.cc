#include "target/runtimes/jit/jit_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "support/clock.h"
#include "support/untrusted_path.h"

namespace unspool::target::jit {
namespace {

constexpr uint64_t longest_tick = 10 * millisecond;  // by which a file's time may be early

std::unique_ptr<FileBytes> load(const Descriptor& file) {
  return file ? FileBytes::load(Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 0))) : nullptr;
}

}  // namespace

bool holds_any(uint64_t start, uint64_t size, std::span<const uint64_t> addresses) {
  const auto next = std::ranges::lower_bound(addresses, start);
  return next != addresses.end() && *next - start < size;
}

// A process that has gone is taken to have been one like us.
JitFiles::JitFiles(const JitHost& host, pid_t pid)
    : process_((host.is_live ? read_process_facts(pid) : std::nullopt)
                   .value_or(ProcessFacts{pid, geteuid(), host.start_unix_ns})),
      root_(process_.shares_our_mounts ? Descriptor() : hold(fmt::format("/proc/{}/root", pid))) {}

void JitFiles::poll(const JitHost& host, const std::string& jitdump) {
  const Descriptor& root = root_ ? root_ : host.root;
  if (!jitdump_ && !jitdump.empty()) jitdump_ = open_without_links(root, jitdump);
  if (!perf_map_) open_perf_map(root);
  if (!host.is_live) return;

  const uint64_t previous_poll_ns = std::exchange(last_poll_ns_, now_ns());
  struct stat status = {};
  if (!perf_map_ || fstat(perf_map_.get(), &status) != 0) return;
  const auto size = static_cast<uint64_t>(status.st_size);
  if (size <= (growth_.empty() ? 0 : growth_.back().size)) return;
  const uint64_t unix_ns = now_ns(CLOCK_REALTIME);
  const uint64_t age_ns = unix_ns - std::min(unix_ns, to_ns(status.st_mtim));
  growth_.push_back({size, previous_poll_ns, std::max(previous_poll_ns, now_ns() - std::min(now_ns(), age_ns))});
}

// Anyone can write to /tmp, and the maps of earlier processes with the same id stay there.
void JitFiles::open_perf_map(const Descriptor& root) {
  Descriptor map = open_without_links(root, fmt::format("/tmp/perf-{}.map", process_.own_pid));
  struct stat status = {};
  if (!map || fstat(map.get(), &status) != 0 || (status.st_uid != process_.user && status.st_uid != 0)) return;
  if (to_ns(status.st_mtim) + second / 10 >= process_.start_unix_ns) perf_map_ = std::move(map);
}

std::optional<std::vector<GeneratedFunction>> JitFiles::read(int64_t clock_offset_ns,
                                                             std::span<const uint64_t> addresses) {
  const auto is_wanted = [&](const GeneratedFunction& one) { return holds_any(one.start, one.size, addresses); };
  bytes_ = load(jitdump_);
  if (auto functions = bytes_ ? parse_jitdump(bytes_->bytes()) : std::nullopt) {
    std::erase_if(*functions, std::not_fn(is_wanted));
    for (GeneratedFunction& function : *functions) {
      if (function.latest_ns != UINT64_MAX) function.latest_ns = function.earliest_ns -= clock_offset_ns;
    }
    return functions;
  }
  bytes_ = load(perf_map_);
  if (!bytes_) return std::nullopt;
  const std::string_view text(reinterpret_cast<const char*>(bytes_->bytes().data), bytes_->bytes().size);
  // The map of a process that runs for weeks may have millions of lines, so only a part is in memory at a time.
  constexpr size_t part_size = 1 << 20;
  std::vector<GeneratedFunction> functions;
  for (std::string_view rest = text; !rest.empty(); bytes_->release_pages()) {
    const std::string_view part = rest.substr(0, std::min(rest.find('\n', part_size), rest.size()) + 1);
    std::ranges::copy_if(parse_perf_map(part), std::back_inserter(functions), is_wanted);
    rest.remove_prefix(part.size());
  }
  date_lines(text, functions);
  return functions;
}

// A line was written between two polls, and the last of those at the file's time. A file that was seen to end within a
// line is buffered, so its code may be of any earlier time.
void JitFiles::date_lines(std::string_view text, std::vector<GeneratedFunction>& functions) const {
  const bool is_buffered = std::ranges::any_of(
      growth_, [&](const Growth& growth) { return growth.size > text.size() || text[growth.size - 1] != '\n'; });
  for (GeneratedFunction& function : functions) {
    const uint64_t line_end = text.find('\n', function.name.data() - text.data()) + 1;
    const auto growth = std::ranges::lower_bound(growth_, line_end, {}, &Growth::size);
    if (growth == growth_.end()) {
      if (!is_buffered) function.earliest_ns = last_poll_ns_;
      continue;
    }
    function.latest_ns = growth->written_ns + longest_tick;
    if (!is_buffered) function.earliest_ns = line_end == growth->size ? growth->written_ns : growth->previous_poll_ns;
  }
}

}  // namespace unspool::target::jit
