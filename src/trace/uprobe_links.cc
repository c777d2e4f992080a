#include "trace/uprobe_links.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

#include "capture/perf/perf_ring.h"
#include "support/text.h"

namespace unspool::trace {
namespace {

Descriptor create_multiple_link(int program, pid_t pid, const UprobeSet& probes) {
  // The part of union bpf_attr for this kind of link.
  struct {
    uint32_t program, target, attach_type, flags;
    const char* path;
    const uint64_t* offsets;
    const uint64_t* counter_offsets;
    const uint64_t* cookies;
    uint32_t count, probe_flags, pid, unused;
  } request = {static_cast<uint32_t>(program),
               0,
               multiple_uprobes,
               0,
               probes.path.c_str(),
               probes.offsets.data(),
               nullptr,
               probes.cookies.data(),
               static_cast<uint32_t>(probes.offsets.size()),
               0,
               static_cast<uint32_t>(pid),
               0};
  return Descriptor(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request)));
}

// With `inherit`, the target's fork() would fail. The program runs for all of the process's threads without it.
Descriptor create_single_link(int program, pid_t pid, const std::string& path, uint64_t offset, uint64_t cookie) {
  static const std::string type = read_file("/sys/bus/event_source/devices/uprobe/type").value_or("");
  std::string_view digits = type;
  perf_event_attr attributes = {};
  attributes.size = sizeof attributes;
  attributes.type = type.empty() ? UINT32_MAX : static_cast<uint32_t>(take_number(digits));
  attributes.uprobe_path = reinterpret_cast<uint64_t>(path.c_str());
  attributes.probe_offset = offset;
  const Descriptor event = capture::open_perf_event(attributes, pid, -1);
  bpf_link_create_opts options = {.sz = sizeof options};
  options.perf_event.bpf_cookie = cookie;
  return event ? Descriptor(std::max(bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options), -1))
               : Descriptor();
}

}  // namespace

// The kernels that follow only a process's first thread are also those that look for a process with a negative id.
bool has_multiple_uprobes(int program) {
  const UprobeSet folder = {"/", {0}, {0}};
  const auto error_for = [&](pid_t pid) { return create_multiple_link(program, pid, folder) ? 0 : errno; };
  return error_for(getpid()) == EBADF && error_for(-1) == EINVAL;
}

std::vector<Descriptor> attach_uprobes(int program, pid_t pid, const UprobeSet& probes, bool as_one_link) {
  std::vector<Descriptor> links;
  for (size_t i = 0; i < (as_one_link ? 1 : probes.offsets.size()); ++i) {
    links.push_back(as_one_link ? create_multiple_link(program, pid, probes)
                                : create_single_link(program, pid, probes.path, probes.offsets[i], probes.cookies[i]));
    if (links.back()) continue;
    const int error = errno;
    links.clear();
    errno = error;
    break;
  }
  return links;
}

void LinkCloser::close(std::vector<Descriptor> links) {
  constexpr size_t most_at_once = 64;
  for (Descriptor& link : links) {
    closing_.remove_if([](const std::future<void>& task) {
      return task.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (closing_.size() == most_at_once) closing_.pop_front();
    closing_.push_back(std::async(std::launch::async, [link = std::move(link)]() mutable { link.close(); }));
  }
}

}  // namespace unspool::trace
