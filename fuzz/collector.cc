// Any events in any order, through the repair of samples and the collector.

#include "collect/collector.h"

#include <elf.h>

#include "input.h"
#include "sources/perf/sample_repair.h"
#include "unwind/bytes/cursor.h"

namespace unspool::fuzz {
namespace {

using namespace sources;

class CheckingSink final : public profile::Sink {
 public:
  void flush(profile::Profile& profile) override {
    for (size_t id = 0; id < profile.stacks.size(); ++id) {
      const profile::Stack& stack = profile.stacks[id];
      require(stack.callers == profile::no_id || stack.callers < id, "callers come first");
      require(stack.frame < profile.frames.size() && profile.frames[stack.frame].module < profile.modules.size(),
              "a stack has a frame and a module");
    }
    for (const profile::Sample& sample : profile.samples) {
      require(sample.thread < profile.threads.size() && sample.event < profile.run.events.size(),
              "a sample has a thread and an event");
      require(sample.stack == profile::no_id || sample.stack < profile.stacks.size(), "a sample has a known stack");
      require(sample.first_label + sample.label_count <= profile.labels.size(), "a sample has known labels");
      if (profile.run.events[sample.event].kind == profile::Event::Kind::cpu_time) ticks += sample.count;
    }
    profile.samples.clear();
    profile.labels.clear();
  }

  uint64_t ticks = 0;
};

// Few values, so that they meet.
uint64_t take_address(Cursor& in) { return uint64_t{in.u8()} * 0x100; }

target::Stack take_frames(Cursor& in) {
  target::Stack stack;
  for (int count = in.u8() % 8; count > 0; --count) stack.frames.push_back({take_address(in)});
  return stack;
}

Sampled take_sample(Cursor& in, bool is_trace) {
  const uint8_t flags = in.u8();
  Sampled sample = {.in_kernel = (flags & 1) != 0,
                    .leaves_cpu = (flags & 2) != 0,
                    .is_top_only = (flags & 4) != 0,
                    .source = static_cast<StackSource>(in.u8() % 7),
                    .count = 1U + in.u8() % 4U,
                    .cgroup_id = flags & 8U};
  sample.user.machine = (flags & 16) != 0 ? EM_X86_64 : 0;
  sample.user.pc = take_address(in);
  sample.user.known = UINT64_MAX;
  sample.user.stack = in.take(flags & 32);
  sample.listed = take_frames(in);
  sample.chain_cookie = flags >> 6;
  if (is_trace) sample.probe = {in.u8() % 3U, in.u8(), in.u8() % 4U, in.u8() % 2U};
  return sample;
}

Event take_event(Cursor& in, uint64_t time_ns, bool is_trace) {
  Event event = {time_ns, in.u8() % 3U, in.u8() % 4U};
  const uint8_t kind = in.u8() % 13;
  const uint8_t small = in.u8() % 3;
  switch (kind) {
    case 0:
      event.what = Mapped{{.start = take_address(in), .end = 0x10000, .executable = true},
                          small > 0 ? std::make_shared<target::Module>(target::Module{small, "file"}) : nullptr,
                          small == 2};
      break;
    case 1: event.what = Remapped{}; break;
    case 2: event.what = Renamed{std::string(small, 'x'), small == 1}; break;
    case 3: event.what = Forked{small, in.u8() % 4U}; break;
    case 4: event.what = Exited{}; break;
    case 5: event.what = static_cast<Switched>(small); break;
    case 6: event.what = Held{time_ns - uint64_t{in.u8()} * 1000}; break;
    case 7: event.what = Lost{small}; break;
    case 8: event.what = DeferredChain{small, take_frames(in)}; break;
    case 9: event.what = Waited{uint64_t{in.u8()} * 100'000, uint64_t{in.u8()} * 100'000}; break;
    default: event.what = take_sample(in, is_trace);
  }
  return event;
}

}  // namespace

void fuzz(Input& input) {
  Cursor in(input.whole());
  const bool is_trace = in.u8() % 2 == 1;
  profile::Run run = {
      .events = {profile::Event::cpu_time("cpu", 1000), profile::Event::off_cpu(1000), profile::Event::runnable(1000)}};
  if (is_trace) run = {.events = {profile::Event::calls("calls")}, .trace = profile::Trace{in.u8() % 2 * 1'000'000U}};
  CheckingSink sink;
  collect::Collector collector(run, sink, {.start_ns = 1});
  SampleRepair repair;
  std::vector<Event> due;
  uint64_t time_ns = 1'000'000'000;
  uint64_t ticks = 0;
  while (in.ok() && !in.at_end()) {
    const uint64_t step = in.u8();
    time_ns += step * step * 10'000 - 20'000;
    Event event = take_event(in, time_ns, is_trace);
    if (const auto* sample = std::get_if<Sampled>(&event.what); sample != nullptr && !sample->leaves_cpu)
      ticks += sample->count;
    repair.add(std::move(event), due);
    if (step % 8 != 0) continue;
    collector.add(due);
    due.clear();
    collector.flush();
    if (step % 64 == 0 && !is_trace) collector.clear_profile();
  }
  repair.finish(due);
  collector.add(due);
  collector.finish(time_ns);
  collector.flush();
  require(is_trace || sink.ticks == ticks, "every tick reaches the sink once");
}

}  // namespace unspool::fuzz
