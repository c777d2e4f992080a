#include "sources/probes/breakpoint_rings.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "preload/protocol/ring.h"
#include "sources/perf/perf_record.h"
#include "sources/perf/perf_refusal.h"
#include "support/failure.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources::probes {
namespace {

using Copy = BreakpointSite::Copy;

perf_event_attr attributes_for(uint64_t address, uint32_t copy_size) {
  static const bool can_remove_on_exec = [] {  // from Linux 5.13 on
    perf_event_attr dummy = dummy_event_attributes();
    dummy.remove_on_exec = 1;
    return static_cast<bool>(open_perf_event(dummy, 0, -1));
  }();
  perf_event_attr attributes = dummy_event_attributes();
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.config = 0;
  attributes.bp_type = HW_BREAKPOINT_X;
  attributes.bp_addr = address;
  attributes.bp_len = HostArch::instruction_alignment == 1 ? sizeof(long) : HostArch::instruction_alignment;
  attributes.sample_period = 1;
  attributes.sample_id_all = 1;
  attributes.disabled = 1;
  attributes.remove_on_exec = can_remove_on_exec;
  attributes.sample_type =
      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = user_register_mask(HostArch::elf_machine);
  attributes.sample_stack_user = copy_size;
  return attributes;
}

void signal_at_each_hit(const Descriptor& event, pid_t tid) {
  const f_owner_ex owner = {F_OWNER_TID, tid};
  fcntl(event.get(), F_SETOWN_EX, &owner);
  fcntl(event.get(), F_SETSIG, preload::timer_signal);
  fcntl(event.get(), F_SETFL, O_ASYNC);
}

}  // namespace

size_t BreakpointRings::count_breakpoints() {
  std::vector<Descriptor> events;
  const perf_event_attr attributes = attributes_for(reinterpret_cast<uint64_t>(&count_breakpoints), sizeof(uint64_t));
  while (Descriptor event = open_perf_event(attributes, 0, -1)) {
    events.push_back(std::move(event));
    if (events.size() == 16) break;
  }
  return events.size();
}

// Without privilege, locked memory is limited: the two kinds of ring buffer are halved in turn until they fit.
BreakpointRings::BreakpointRings() {
  const std::vector<int> cpus = online_cpus();
  for (ring_size_ = 16 << 20; ring_size_ >= 128 << 10; ring_size_ /= 2) {
    for (const uint32_t copies_size : {ring_size_, ring_size_ / 2}) {
      const auto create = [&](int cpu) {
        Rings& rings = cpus_[cpu];
        rings.hits = PerfRing::create(cpu, ring_size_, ring_size_ / 8);
        if (rings.hits) rings.full_copies = PerfRing::create(cpu, copies_size, copies_size / 8);
        return rings.full_copies != nullptr;
      };
      if ((ring_size_ + copies_size) * cpus.size() <= 128 << 20 && std::ranges::all_of(cpus, create)) return;
      cpus_.clear();
    }
  }
  throw Failure("cannot lock memory for the buffers; raise 'ulimit -l', or end your other profilers");
}

// A record takes the full size of its copy, however little stack there is.
uint32_t BreakpointRings::copy_size(Copy copy) const {
  constexpr uint32_t rest_of_entry_and_exit = 512;
  switch (copy) {
    case Copy::word: return sizeof(uint64_t);
    case Copy::held: return std::clamp(ring_size_ / 256, 2U << 10, 16U << 10);
    case Copy::burst:
    case Copy::burst_and_full: break;
  }
  return std::clamp(ring_size_ / 1024, 2U << 10, 16U << 10) - rest_of_entry_and_exit;
}

std::vector<Descriptor> BreakpointRings::open(const std::shared_ptr<const BreakpointSite>& site, pid_t tid) {
  std::vector<Descriptor> events;
  const auto open_one = [&](int cpu, const PerfRing& ring, uint32_t size) {
    perf_event_attr attributes = attributes_for(site->address, size);
    attributes.inherit = site->is_inherited;
    Descriptor event = open_perf_event(attributes, tid, cpu);
    if (!event && errno == ESRCH) return false;
    if (!event && errno == ENOSPC)
      throw Failure("thread {} has no hardware breakpoint left; is a debugger using them?", tid);
    uint64_t id = 0;
    if (!event || !ring.attach(event) || ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0)
      throw explain_perf_refusal(errno, tid);
    sites_[id] = site;
    if (site->signals) signal_at_each_hit(event, tid);
    ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
    events.push_back(std::move(event));
    return true;
  };
  // Breakpoints at one address fire in the order in which they were opened, so a full copy comes before its hit.
  for (const auto& [cpu, rings] : cpus_) {
    if (site->copy == Copy::burst_and_full && !open_one(cpu, *rings.full_copies, largest_stack_copy)) break;
    if (!open_one(cpu, *rings.hits, copy_size(site->copy))) break;
  }
  return events;
}

void BreakpointRings::stop_signals(const std::vector<Descriptor>& events) {
  for (const Descriptor& event : events) fcntl(event.get(), F_SETFL, 0);
}

std::vector<int> BreakpointRings::descriptors() const {
  std::vector<int> result;
  for (const auto& [cpu, rings] : cpus_)
    result.insert(result.end(), {rings.hits->descriptor(), rings.full_copies->descriptor()});
  return result;
}

bool BreakpointRings::covers_online_cpus() const {
  return std::ranges::all_of(online_cpus(), [this](int cpu) { return cpus_.contains(cpu); });
}

std::vector<BreakpointHit> BreakpointRings::drain(std::vector<Event>& events) {
  const auto layout = RecordLayout::of(attributes_for(0, largest_stack_copy), HostArch::elf_machine);
  std::vector<BreakpointHit> hits;
  for (auto& [number, of_cpu] : cpus_) {
    const int cpu = number;
    Rings& rings = of_cpu;
    const size_t first = hits.size();
    rings.hits->drain([&](const Region& record) {
      ParsedRecord parsed = parse_record(record, layout);
      auto* sample = std::get_if<Sampled>(&parsed.event.what);
      if (sample == nullptr) return events.push_back(std::move(parsed.event));
      const auto site = sites_.find(parsed.source_id);
      if (site == sites_.end()) return;
      sample->keep_stack();
      hits.push_back({std::move(parsed.event), site->second, parsed.source_id, cpu});
    });
    rings.full_copies->drain([&](const Region& record) {
      Event copy = parse_record(record, layout).event;
      if (!std::holds_alternative<Sampled>(copy.what)) return;
      std::get<Sampled>(copy.what).keep_stack();
      rings.unmatched.push_back(std::move(copy));
    });
    for (size_t i = first; i < hits.size(); ++i) add_full_copy(hits[i].event, rings.unmatched);
  }
  std::ranges::sort(hits, {}, [](const BreakpointHit& hit) { return hit.event.time_ns; });
  // Only now can no record be left of a site that nobody else has any more.
  if (sites_.size() > forget_at_) {
    std::unordered_map<const BreakpointSite*, long> ours;
    for (const auto& [id, site] : sites_) ++ours[site.get()];
    std::erase_if(sites_, [&](const auto& entry) {
      long& count = ours[entry.second.get()];
      return entry.second.use_count() == count && count-- > 0;
    });
    forget_at_ = 2 * sites_.size() + 1024;
  }
  return hits;
}

void BreakpointRings::add_full_copy(Event& hit, std::deque<Event>& copies) {
  auto& sample = std::get<Sampled>(hit.what);
  for (; !copies.empty() && copies.front().time_ns <= hit.time_ns; copies.pop_front()) {
    auto& copy = std::get<Sampled>(copies.front().what);
    if (copies.front().tid == hit.tid && copy.user.registers == sample.user.registers) sample = std::move(copy);
  }
}

}  // namespace unspool::sources::probes
