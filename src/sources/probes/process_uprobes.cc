#include "sources/probes/process_uprobes.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "sources/probes/probe_roles.h"
#include "support/failure.h"
#include "support/untrusted_path.h"

namespace unspool::sources::probes {
namespace {

// A probe at the same offset of another file could fall inside an instruction.
Descriptor open_mapped_file(pid_t tid, const target::MappingInfo& mapping) {
  if (Descriptor file = hold(target::path_of_mapped_file(tid, mapping))) return file;
  Descriptor file = open_untrusted_path(fmt::format("/proc/{}/root{}", tid, mapping.path));
  struct stat status = {};
  if (file && fstat(file.get(), &status) == 0 && status.st_ino == mapping.inode) return file;
  throw Failure("cannot probe {}: {}", mapping.path, file ? "it has been replaced" : error_text());
}

}  // namespace

template <class Visit>
void ProcessUprobes::for_each_group(Visit visit) {
  for (Group& group : groups_) visit(group);
  for (auto& [key, group] : returns_) visit(group);
}

ProcessUprobes::~ProcessUprobes() {
  for_each_group([this](Group& group) { unlink(group); });
}

ProcessUprobes::Key ProcessUprobes::key_of(const Probe& probe) {
  const target::MappingInfo& mapping = probe.module->mapping;
  return {probe.module->module, probe.address - mapping.start + mapping.offset,
          (probe.roles & hook_roles) != 0 ? UINT32_MAX : probe.function};
}

// A probe belongs to an offset in a file, wherever and however often the process maps that. So none has to go.
// It keeps the roles that it first had: a second probe for the same function would count its calls twice.
bool ProcessUprobes::add(std::span<const Probe> probes) {
  std::map<const LoadedModule*, std::vector<Probe>> by_module;
  for (const Probe& probe : probes) {
    has_functions_ |= (probe.roles & hook_roles) == 0;
    if (placed_.insert(key_of(probe)).second) by_module[probe.module].push_back(probe);
  }
  for (const auto& [module, new_probes] : by_module) groups_.push_back(make_group(new_probes));
  return !by_module.empty();
}

void ProcessUprobes::add_return(std::span<const Probe> probes) {
  const Key key = key_of(probes.front());
  if (!returns_.contains(key)) returns_.emplace(key, make_group(probes));
  returns_.at(key).return_address = probes.front().address;
}

void ProcessUprobes::remove_return(uint64_t address, uint32_t function) {
  const auto found = std::ranges::find_if(returns_, [&](const auto& entry) {
    return entry.second.return_address == address && std::get<uint32_t>(entry.first) == function;
  });
  if (found == returns_.end()) return;
  unlink(found->second);
  returns_.erase(found);
}

ProcessUprobes::Group ProcessUprobes::make_group(std::span<const Probe> probes) {
  const target::MappingInfo& mapping = probes.front().module->mapping;
  Group group = {open_mapped_file(target::find_live_thread(pid_), mapping), mapping.path};
  for (const Probe& probe : probes) {
    group.offsets.push_back(std::get<uint64_t>(key_of(probe)));
    group.cookies.push_back({.parts = {static_cast<uint16_t>(probe.roles), static_cast<uint8_t>(probe.function)}});
  }
  for (const pid_t tid : is_per_thread_ ? target::list_threads(pid_) : std::vector{pid_}) link(group, tid);
  return group;
}

void ProcessUprobes::link(Group& group, pid_t tid) {
  if (is_per_thread_ && (tid == pid_ || group.links.contains(tid))) return;
  UprobeSet set = {path_in_proc(group.file), group.offsets};
  for (ProbeCookie cookie : group.cookies) {
    cookie.parts.generation = generation_;
    cookie.parts.owner = tid & 0xffffff;  // ids have at most 22 bits
    set.cookies.push_back(cookie.word);
  }
  std::vector<Descriptor> links = is_per_thread_ ? linker_.link_to_thread(tid, set) : linker_.link_to_process(tid, set);
  if (links.empty() && errno != ESRCH) throw Failure("the kernel refuses a uprobe in {}: {}", group.name, error_text());
  group.links[tid] = std::move(links);
}

void ProcessUprobes::unlink(Group& group) {
  for (auto& [tid, links] : std::exchange(group.links, {})) linker_.close(std::move(links));
}

void ProcessUprobes::make_per_thread(uint16_t generation) {
  generation_ = generation;
  is_per_thread_ = true;
  for (const pid_t tid : target::list_threads(pid_)) add_thread(tid);
}

void ProcessUprobes::add_thread(pid_t tid) {
  if (is_per_thread_) for_each_group([&](Group& group) { link(group, tid); });
}

void ProcessUprobes::remove_thread(pid_t tid) {
  if (!is_per_thread_) return;
  for_each_group([&](Group& group) {
    if (auto links = group.links.extract(tid)) linker_.close(std::move(links.mapped()));
  });
}

}  // namespace unspool::sources::probes
