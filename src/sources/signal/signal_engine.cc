#include <algorithm>
#include <set>
#include <unordered_map>

#include "sources/preloaded/preload_engine.h"
#include "support/clock.h"
#include "support/failure.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources {
namespace {

using preload::Record;
using preload::RecordKind;

Sampled parse_stack_copy(const Record& record, std::string_view payload) {
  preload::StackCopyRecord copy = {};
  payload.remove_prefix(payload.copy(reinterpret_cast<char*>(&copy), sizeof copy));
  Sampled sample = {.count = std::max(record.count, 1U)};
  target::Snapshot& user = sample.user;
  user = {HostArch::elf_machine, copy.registers[HostArch::pc], (uint64_t{1} << HostArch::register_count) - 1};
  std::ranges::copy(copy.registers, user.registers.begin());
  user.go = copy.go;
  user.tick = take_tick_part(record, payload);
  const Region bytes = {reinterpret_cast<const uint8_t*>(payload.data()), payload.size()};
  uint64_t offset = 0;
  for (const auto& [address, size] : copy.parts) {
    (offset == 0 ? user.stack : user.more_stack.emplace_back()) = bytes.from(offset, size).moved_to(address);
    offset += size;
  }
  sample.keep_stack();
  return sample;
}

class SignalEngine final : public PreloadEngine {
 public:
  SignalEngine(const Scope& scope, const SamplingOptions& options)
      : PreloadEngine(scope, std::make_unique<SamplerRing>(second / options.frequency_hz)),
        event_(profile::Event::cpu_time("cpu-timer", options.frequency_hz)),
        wants_off_cpu_(options.off_cpu) {}

  void drain(std::vector<Event>& events) override {
    drain_ring(events, [&](const Record& record, std::string_view payload) { take(record, payload, events); });
    if (const uint64_t lost = ring().lost_periods.exchange(0)) events.emplace_back().what = Lost{lost};
  }

  std::string blind_spots() const override {
    return "each program's loading and exit, which the perf engine sees, and the sampler's own work";
  }

  void describe(profile::Run& run) const override {
    run.engine = "signal";
    run.events = {event_};
    if (wants_off_cpu_) {
      run.notes.emplace_back("Time off the CPU is left out: --off-cpu needs perf events, and root or CAP_PERFMON.");
    }
    if (periods_ > stacks_ + stacks_ / 10) {
      add_note(run, "The signal engine takes about 250 stacks a second, so {} stacks stand for the {} samples.",
               stacks_, periods_);
    }
    if (const uint64_t periods = ring().periods_at_ticks; periods > periods_ / 20) {
      add_note(run,
               "{} samples were taken at the scheduler's tick, in threads that make very many system calls or "
               "make them without libc. If those threads run by the clock, their shares may be skewed.",
               periods);
    }
    if (const uint32_t count = ring().failed_calls) {
      add_note(run,
               "System calls that were made without libc and failed with EINTR at a sample: {}. The perf engine "
               "causes none.",
               count);
    }
    note_missed_programs(run, "The signal engine");
    if (const uint32_t count = ring().threads_without_timer) {
      add_note(
          run,
          "Threads that the kernel refused a timer or a signal stack were not sampled: {}; see 'ulimit -i' and '-v'.",
          count);
    }
  }

 private:
  // One whose stacks are unwound here.
  struct CopiedProcess {
    uint64_t next_reading_ns = 0;
    std::set<std::tuple<uint64_t, uint64_t, uint64_t>> mappings;
  };

  void take(const Record& record, std::string_view payload, std::vector<Event>& events) {
    const auto add = [&](auto what) { events.push_back({record.time_ns, record.pid, record.tid, std::move(what)}); };
    switch (record.kind) {
      case RecordKind::sample:
        ++stacks_;
        periods_ += record.count;
        return add(parse_frames(record, payload));
      case RecordKind::stack_copy:
        ++stacks_;
        periods_ += record.count;
        add_unreported_mappings(record, events);
        return add(parse_stack_copy(record, payload));
      case RecordKind::started: copied_processes_.erase(record.pid); return;
      default: return;
    }
  }

  // The sampler reports only the code that its own walks have met.
  void add_unreported_mappings(const Record& record, std::vector<Event>& events) {
    CopiedProcess& process = copied_processes_[record.pid];
    if (record.time_ns < process.next_reading_ns) return;
    process.next_reading_ns = now_ns() + second / 2;
    const auto earlier = std::exchange(process.mappings, {});
    const uint64_t read_ns = now_ns();
    for (const target::MappingInfo& mapping : target::read_mappings(static_cast<pid_t>(record.pid))) {
      const std::tuple key(mapping.start, mapping.end, mapping.inode);
      if (!mapping.executable || !process.mappings.insert(key).second || earlier.contains(key)) continue;
      const bool is_hidden = is_sampler(mapping.path);
      events.push_back({record.time_ns, record.pid, record.tid, Mapped{mapping, nullptr, is_hidden, true}});
      if (!mapping.path.empty())
        events.push_back({read_ns, record.pid, record.tid, Mapped{mapping, nullptr, is_hidden}});
    }
  }

  const profile::Event event_;
  const bool wants_off_cpu_;
  std::unordered_map<uint32_t, CopiedProcess> copied_processes_;
  uint64_t stacks_ = 0;
  uint64_t periods_ = 0;
};

}  // namespace

std::unique_ptr<Engine> start_signal_engine(const Scope& scope, const SamplingOptions& options) {
  if (scope.kind != Scope::Kind::command) {
    throw Failure(
        "the signal engine samples only a command that it starts, not -p, --cgroup or -a; use 'unspool record -- "
        "COMMAND', or the perf engine where perf events are allowed");
  }
  if (const std::optional<std::string> obstacle = find_obstacle_to_preload(scope.path))
    throw Failure("the signal engine cannot load its sampler into {}: {}, or use the perf engine", scope.path,
                  *obstacle);
  if (options.tables != binary::TablePreference::dwarf_first) {
    throw Failure("the signal engine always unwinds by the best source; leave out --unwind");
  }
  return std::make_unique<SignalEngine>(scope, options);
}

}  // namespace unspool::sources
