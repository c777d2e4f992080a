#include "sources/probes/thread_breakpoints.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "sources/bpf/messages.h"
#include "sources/probes/calling_convention.h"
#include "sources/probes/probe_roles.h"
#include "support/clock.h"
#include "target/live_memory.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources::probes {

void AwaitedReturns::set_aside_below(uint64_t sp) {
  constexpr size_t max_set_aside = 256;
  for (; !calls_.empty() && calls_.back().sp < sp; calls_.pop_back()) set_aside_.push_back(calls_.back());
  if (set_aside_.size() > max_set_aside) set_aside_.erase(set_aside_.begin(), set_aside_.end() - max_set_aside);
}

void AwaitedReturns::begin(const AwaitedCall& call) {
  const auto is_replaced = [&](const AwaitedCall& old) {
    return old.sp == call.sp && (old.function == call.function || old.return_address != call.return_address);
  };
  set_aside_below(call.sp + 1);
  std::erase_if(set_aside_, is_replaced);
  calls_.push_back(call);
}

std::vector<AwaitedCall> AwaitedReturns::end(uint64_t sp, uint64_t return_address) {
  const auto has_ended = [&](const AwaitedCall& call) {
    return call.sp == sp && call.return_address == return_address;
  };
  set_aside_below(sp + 1);
  std::vector<AwaitedCall> ended;
  std::ranges::copy_if(set_aside_, std::back_inserter(ended), has_ended);
  std::erase_if(set_aside_, has_ended);
  return ended;
}

void AwaitedReturns::forget(uint64_t return_address) {
  for (std::vector<AwaitedCall>* calls : {&calls_, &set_aside_})
    std::erase_if(*calls, [&](const AwaitedCall& call) { return call.return_address == return_address; });
}

std::vector<uint64_t> AwaitedReturns::next_addresses(size_t count) const {
  std::vector<uint64_t> addresses;
  for (const std::vector<AwaitedCall>* calls : {&calls_, &set_aside_}) {
    for (auto call = calls->rbegin(); call != calls->rend() && addresses.size() < count; ++call) {
      if (std::ranges::count(addresses, call->return_address) == 0) addresses.push_back(call->return_address);
    }
  }
  return addresses;
}

void ThreadBreakpoints::set_sites(const std::vector<SitePointer>& sites) {
  std::erase_if(sites_, [&](const auto& set) { return std::ranges::count(sites, set.second.site) == 0; });
  for (const SitePointer& site : sites) {
    if (sites_.contains(site->address)) continue;
    sites_[site->address] = {site, rings_.open(site, tid_)};
    if (blocks_signal_) BreakpointRings::stop_signals(sites_[site->address].events);
  }
}

// An address that no open call needs keeps its breakpoint for the next call, until another needs the room.
void ThreadBreakpoints::update_returns(size_t room, bool signals) {
  const std::vector<uint64_t> needed = awaited_.next_addresses(room);
  const size_t missing = std::ranges::count_if(needed, [&](uint64_t address) { return !returns_.contains(address); });
  while (returns_.size() + missing > room) {
    returns_.erase(std::ranges::min_element(returns_, {}, [&](const auto& set) {
      return std::pair(std::ranges::count(needed, set.first), set.second.used_ns);
    }));
  }
  std::erase_if(calls_, [&](const auto& set) { return !returns_.contains(set.first); });
  while (returns_.size() + missing + calls_.size() > room) {
    calls_.erase(
        std::ranges::min_element(calls_, {}, [&](const auto& set) { return std::ranges::count(needed, set.first); }));
  }
  for (const uint64_t address : needed) {
    if (returns_.contains(address)) continue;
    const auto site = std::make_shared<const BreakpointSite>(BreakpointSite{.address = address,
                                                                            .function_roles = {{0, role_return}},
                                                                            .signals = signals && !blocks_signal_,
                                                                            .set_ns = now_ns()});
    returns_[address] = {site, rings_.open(site, tid_), site->set_ns};
  }
  update_calls(needed, room, signals);
}

// A thread that waits can get a return address's breakpoint back in time, so there an idle one makes room.
void ThreadBreakpoints::update_calls(std::span<const uint64_t> needed, size_t room, bool signals) {
  const auto is_idle = [&](const auto& set) { return std::ranges::count(needed, set.first) == 0; };
  for (const uint64_t address : needed) {
    const auto call = call_sites_.find(address);
    if (call == call_sites_.end() || calls_.contains(address)) continue;
    if (returns_.size() + calls_.size() >= room) {
      const auto idle = std::ranges::find_if(returns_, is_idle);
      if (!signals || idle == returns_.end()) return;
      calls_.erase(idle->first);
      returns_.erase(idle);
    }
    const auto site = std::make_shared<const BreakpointSite>(
        BreakpointSite{.address = call->second, .function_roles = {{0, role_call_site}}, .set_ns = now_ns()});
    calls_[address] = {site, rings_.open(site, tid_)};
  }
}

void ThreadBreakpoints::take_call(const BreakpointHit& hit, uint64_t sp) {
  const auto call = call_sites_.upper_bound(hit.site->address);
  if (call != call_sites_.end()) awaited_.end(sp - (has_link_register<HostArch> ? 0 : sizeof sp), call->first);
}

void ThreadBreakpoints::take_hit(BreakpointHit& hit, bool waits, std::vector<Event>& events) {
  if (waits && hit.site->signals) count_signal(hit);
  waits = waits && hit.site->signals && !blocks_signal_;
  auto& taken = std::get<Sampled>(hit.event.what);
  const uint64_t sp = taken.user.registers[HostArch::sp];
  uint64_t return_address = HostArch::strip_return_address(taken.user.registers[HostArch::return_column]);
  if (!has_link_register<HostArch> && !taken.user.stack.read(sp, return_address)) return_address = 0;
  if (waits && hit.site->copy == BreakpointSite::Copy::held) read_rest_of_stack(taken);
  for (const auto& [function, roles] : hit.site->function_roles) {
    if ((roles & role_return) != 0) return take_return(hit, waits, events);
    if ((roles & role_call_site) != 0) return take_call(hit, sp);
    if ((roles & role_loader) != 0) continue;
    const uint64_t goroutine = (roles & role_in_goroutine) != 0 ? taken.user.registers[HostArch::go_g_register] : 0;
    if ((roles & role_tail_call) != 0) {
      const auto set = returns_.find(return_address);
      const bool was_set = set != returns_.end() && set->second.site->set_ns < hit.event.time_ns;
      if (set != returns_.end()) set->second.used_ns = hit.event.time_ns, set->second.stray_hits = 0;
      if (find_call_site_ && sought_calls_.emplace(return_address, function).second) {
        if (const uint64_t call = find_call_site_(static_cast<pid_t>(hit.event.pid), return_address, function))
          call_sites_[return_address] = call;
      }
      awaited_.begin({sp, return_address, function, waits || was_set, goroutine});
    }
    if ((roles & role_exit) != 0) awaited_.end(sp, return_address);
    events.push_back({hit.event.time_ns, hit.event.pid, hit.event.tid});
    auto& sample = events.back().what.emplace<Sampled>();
    sample.probe = {function, roles, sp, return_address, 0, goroutine};
    sample.probe->result = taken.user.registers[calling_convention.result];
    if ((roles & role_entry) == 0) continue;
    // Go may preempt a goroutine at the breakpoint, and later resumes it there.
    if (goroutine != 0) {
      const std::string_view bytes(reinterpret_cast<const char*>(taken.user.registers.data()),
                                   sizeof taken.user.registers);
      sample.probe->registers_hash = std::hash<std::string_view>()(bytes);
    }
    sample.user = taken.user;
    sample.keep_stack();
  }
}

// If a thread blocks the signal by a system call of its own, they queue up, and at its limit the kernel sends SIGIO.
void ThreadBreakpoints::count_signal(const BreakpointHit& hit) {
  constexpr uint32_t max_queued = 256;
  signals_.last_ns = hit.event.time_ns;
  for (const auto& [function, roles] : hit.site->function_roles) signals_.roles |= roles;
  if (++signals_.count != max_queued) return;
  blocks_signal_ = true;
  for (const auto* set : {&sites_, &returns_}) {
    for (const auto& [address, breakpoint] : *set) BreakpointRings::stop_signals(breakpoint.events);
  }
}

// Other paths may lead to a return address too, such as a catch block's. After a return it is still in its slot.
void ThreadBreakpoints::take_return(const BreakpointHit& hit, bool waits, std::vector<Event>& events) {
  constexpr uint32_t max_stray_hits = 256;
  const target::Snapshot& user = std::get<Sampled>(hit.event.what).user;
  const uint64_t address = hit.site->address;
  const uint64_t sp = user.registers[HostArch::sp] - (has_link_register<HostArch> ? 0 : sizeof address);
  const uint64_t slot = waits ? target::LiveMemory(tid_).read_value<uint64_t>(sp).value_or(address) : address;
  const std::vector<AwaitedCall> ended = awaited_.end(sp, address);
  for (const AwaitedCall& call : ended) {
    const bool is_other_goroutine = call.goroutine != 0 && call.goroutine != user.registers[HostArch::go_g_register];
    if (!call.is_watched || slot != address || is_other_goroutine) continue;
    events.push_back({hit.event.time_ns, hit.event.pid, hit.event.tid});
    auto& sample = events.back().what.emplace<Sampled>();
    sample.probe = {call.function, role_return, sp, address, 0, call.goroutine};
    sample.probe->result = user.registers[calling_convention.result];
  }
  const auto set = returns_.find(address);
  if (!ended.empty() || set == returns_.end() || ++set->second.stray_hits < max_stray_hits) return;
  awaited_.forget(address);
  calls_.erase(address);
  returns_.erase(set);
}

// What the kernel has copied must be unchanged, in case the thread has not waited after all.
void ThreadBreakpoints::read_rest_of_stack(Sampled& sample) const {
  constexpr uint64_t largest_size = uint64_t{max_stack_pages} * stack_page_size;
  constexpr uint64_t size_of_a_fiber = 64 << 10;
  const Region copied = sample.user.stack;
  const uint64_t size = stack_top_ - copied.address <= largest_size ? stack_top_ - copied.address : size_of_a_fiber;
  if (copied.size < rings_.copy_size(BreakpointSite::Copy::held) || size <= copied.size) return;
  auto storage = std::make_unique_for_overwrite<uint8_t[]>(size);
  const Region whole = target::LiveMemory(tid_).read(copied.address, {storage.get(), size});
  if (whole.size <= copied.size || !std::equal(copied.data, copied.data + copied.size, whole.data)) return;
  sample.user.stack = whole;
  sample.stack_storage = std::move(storage);
}

}  // namespace unspool::sources::probes
