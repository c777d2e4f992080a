#include "sources/probes/uprobe_links.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

#include "sources/perf/perf_ring.h"
#include "support/text.h"

namespace unspool::sources::probes {
namespace {

Descriptor create_multiple_link(int program, pid_t pid, const UprobeSet& probes) {
  // The part of union bpf_attr for this kind of link.
  struct {
    int program, target = 0;
    uint32_t attach_type = multiple_uprobes, flags = 0;
    const char* path;
    const uint64_t* offsets;
    const uint64_t* counter_offsets = nullptr;
    const uint64_t* cookies;
    uint32_t count, probe_flags = 0;
    pid_t pid, unused = 0;
  } request = {.program = program,
               .path = probes.path.c_str(),
               .offsets = probes.offsets.data(),
               .cookies = probes.cookies.data(),
               .count = static_cast<uint32_t>(probes.offsets.size()),
               .pid = pid};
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
  const Descriptor event = open_perf_event(attributes, pid, -1);
  bpf_link_create_opts options = {.sz = sizeof options};
  options.perf_event.bpf_cookie = cookie;
  return event ? Descriptor(std::max(bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options), -1))
               : Descriptor();
}

// The kernels that follow only a process's first thread are also those that look for a process with a negative id.
bool takes_multiple_uprobes(int program) {
  const UprobeSet folder = {"/", {0}, {0}};
  const auto error_for = [&](pid_t pid) { return create_multiple_link(program, pid, folder) ? 0 : errno; };
  return error_for(getpid()) == EBADF && error_for(-1) == EINVAL;
}

}  // namespace

UprobeLinker::UprobeLinker(int for_single_uprobes, int for_multiple_uprobes)
    : for_single_uprobes_(for_single_uprobes),
      for_multiple_uprobes_(for_multiple_uprobes),
      has_multiple_uprobes_(takes_multiple_uprobes(for_multiple_uprobes)) {}

std::vector<Descriptor> UprobeLinker::link_to_process(pid_t pid, const UprobeSet& probes) {
  if (!has_multiple_uprobes_) return link_to_thread(pid, probes);
  std::vector<Descriptor> links;
  if (Descriptor link = create_multiple_link(for_multiple_uprobes_, pid, probes)) links.push_back(std::move(link));
  return links;
}

std::vector<Descriptor> UprobeLinker::link_to_thread(pid_t tid, const UprobeSet& probes) {
  std::vector<Descriptor> links;
  for (size_t i = 0; i < probes.offsets.size(); ++i) {
    links.push_back(create_single_link(for_single_uprobes_, tid, probes.path, probes.offsets[i], probes.cookies[i]));
    if (links.back()) continue;
    const int error = errno;
    close(std::exchange(links, {}));
    errno = error;
    break;
  }
  return links;
}

void UprobeLinker::close(std::vector<Descriptor> links) {
  constexpr size_t max_at_once = 64;
  for (Descriptor& link : links) {
    closing_.remove_if([](const std::future<void>& task) {
      return task.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (closing_.size() == max_at_once) closing_.pop_front();
    closing_.push_back(std::async(std::launch::async, [link = std::move(link)]() mutable { link.close(); }));
  }
}

}  // namespace unspool::sources::probes
