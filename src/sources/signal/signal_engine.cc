#include <fmt/format.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <set>
#include <unordered_map>

#include "sources/engine.h"
#include "sources/signal/sampler_ring.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/text.h"
#include "target/stack.h"
#include "unwind/arch/architectures.h"
#include "unwind/elf/program_kind.h"

namespace unspool::sources {
namespace {

namespace fs = std::filesystem;
using preload::Record;
using preload::RecordKind;

static_assert(preload::max_frames == target::max_frames);

void check_scope(const Scope& scope) {
  if (scope.kind != Scope::Kind::command) {
    throw Failure(
        "the signal engine samples only a command that it starts, not -p, --cgroup or -a; use 'unspool record -- "
        "COMMAND', or the perf engine where perf events are allowed");
  }
  Path storage;
  const Program program = inspect_program(search_path(scope.path.c_str(), storage));
  const auto refusal = [&](const char* cause, const char* cure) {
    const std::string subject =
        program.interpreter[0] == '\0' ? "it" : fmt::format("its interpreter {}", program.interpreter.data());
    return Failure("the signal engine cannot load its sampler into {}: {} {}; {}, or use the perf engine", scope.path,
                   subject, cause, cure);
  };
  switch (program.kind) {
    case ProgramKind::ordinary: return;
    case ProgramKind::static_program: throw refusal("is statically linked", "link it dynamically");
    case ProgramKind::privileged: throw refusal("is setuid, setgid or has capabilities", "run a plain copy of it");
    case ProgramKind::other_libc: throw refusal("uses another libc than glibc", "build it for glibc");
    case ProgramKind::other_machine: throw refusal("is 32-bit or for another architecture", "build it for this one");
  }
}

// Samplers have no descriptor to wake the recorder with.
Descriptor start_drain_timer() {
  Descriptor timer(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  constexpr itimerspec schedule = {{0, 10 * millisecond}, {0, 10 * millisecond}};
  if (timerfd_settime(timer.get(), 0, &schedule, nullptr) != 0) throw Failure("cannot set a timer: {}", error_text());
  return timer;
}

Sampled parse_sample(const Record& record, std::string_view payload) {
  Sampled sample = {.source = StackSource::walked, .count = std::max(record.count, 1U)};
  target::Stack& walked = sample.listed;
  walked.ending = std::min(static_cast<Ending>(record.ending), Ending::stack_loop);
  walked.frames.resize(payload.size() / sizeof(uint64_t));
  for (size_t i = 0; i < walked.frames.size(); ++i) {
    uint64_t word = 0;
    std::memcpy(&word, payload.data() + i * sizeof word, sizeof word);
    walked.frames[i] = {.address = word & preload::address_mask,
                        .method = std::min(static_cast<Method>(word >> preload::method_shift), Method::signal_frame)};
  }
  return sample;
}

Sampled parse_stack_copy(const Record& record, std::string_view payload) {
  preload::StackCopyRecord copy = {};
  payload.remove_prefix(payload.copy(reinterpret_cast<char*>(&copy), sizeof copy));
  Sampled sample = {.count = std::max(record.count, 1U)};
  target::Snapshot& user = sample.user;
  user = {HostArch::elf_machine, copy.registers[HostArch::pc], (uint64_t{1} << HostArch::register_count) - 1};
  std::ranges::copy(copy.registers, user.registers.begin());
  user.go = copy.go;
  const Region bytes = {reinterpret_cast<const uint8_t*>(payload.data()), payload.size()};
  uint64_t offset = 0;
  for (const auto& [address, size] : copy.parts) {
    (offset == 0 ? user.stack : user.more_stack.emplace_back()) = bytes.from(offset, size).moved_to(address);
    offset += size;
  }
  sample.keep_stack();
  return sample;
}

Mapped parse_code(std::string_view payload) {
  preload::CodeRecord code = {};
  payload.remove_prefix(payload.copy(reinterpret_cast<char*>(&code), sizeof code));
  target::MappingInfo mapping = {code.start, std::max(code.start, code.end), code.offset, true};
  mapping.set_path(payload);
  mapping.inode = code.inode;
  mapping.build_id = to_hex({code.build_id, std::min(code.build_id_size, sizeof code.build_id)});
  return {.mapping = mapping, .is_hidden = is_sampler(mapping.path)};
}

class SignalEngine final : public Engine {
 public:
  SignalEngine(const Scope& scope, const SamplingOptions& options)
      : event_(profile::Event::cpu_time("cpu-timer", options.frequency_hz)),
        wants_off_cpu_(options.off_cpu),
        ring_(second / options.frequency_hz) {
    launches_[scope.first_pid()] = {.launched_ns = now_ns(), .program = scope.path};
  }

  std::vector<std::string> environment() const override { return environment_; }

  std::vector<int> descriptors() const override { return {drain_timer_.get()}; }

  void drain(std::vector<Event>& events) override {
    uint64_t expirations = 0;
    std::ignore = read(drain_timer_.get(), &expirations, sizeof expirations);
    had_forks_under_way_ = ring_.shared().forks_under_way > 0;
    ring_.drain([&](const Record& record, std::string_view payload) { take(record, payload, events); });
    if (const uint64_t lost = ring_.shared().lost_periods.exchange(0)) events.emplace_back().what = Lost{lost};
  }

  bool expects_new_process() const override {
    return had_forks_under_way_ || std::ranges::any_of(launches_, [](const auto& entry) {
             return entry.second.launched_ns > entry.second.heard_ns && kill(static_cast<pid_t>(entry.first), 0) == 0;
           });
  }

  void stop() override {
    ring_.shared().is_closed = true;
    has_stopped_ = true;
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
    if (const uint64_t periods = ring_.shared().periods_at_ticks; periods > periods_ / 20) {
      add_note(run,
               "{} samples were taken at the scheduler's tick, in threads that make very many system calls or "
               "make them without libc. If those threads run by the clock, their shares may be skewed.",
               periods);
    }
    if (const uint32_t count = ring_.shared().failed_calls) {
      add_note(run,
               "System calls that were made without libc and failed with EINTR at a sample: {}. The perf engine "
               "causes none.",
               count);
    }
    if (has_stopped_) note_unsampled_programs(run);
    if (const uint32_t count = ring_.shared().processes_in_other_namespaces) {
      add_note(run, "Processes in other pid namespaces were not sampled: {} or more.", count);
    }
    if (const uint32_t count = ring_.shared().threads_without_timer) {
      add_note(run, "Threads that the kernel refused a timer were not sampled: {}; see 'ulimit -i'.", count);
    }
  }

 private:
  // A program went unsampled if nothing was heard from its process after the launch. Records come in any order.
  struct Launch {
    uint64_t launched_ns = 0;
    uint64_t heard_ns = 0;
    std::string program;
  };

  // One whose stacks are unwound here.
  struct CopiedProcess {
    uint64_t next_reading_ns = 0;
    std::set<std::tuple<uint64_t, uint64_t, uint64_t>> mappings;
  };

  void take(const Record& record, std::string_view payload, std::vector<Event>& events) {
    const auto add = [&](auto what) { events.push_back({record.time_ns, record.pid, record.tid, std::move(what)}); };
    const auto hear = [&](Launch& launch) { launch.heard_ns = std::max(launch.heard_ns, record.time_ns); };
    switch (record.kind) {
      case RecordKind::sample:
        ++stacks_;
        periods_ += record.count;
        return add(parse_sample(record, payload));
      case RecordKind::stack_copy:
        ++stacks_;
        periods_ += record.count;
        add_unreported_mappings(record, events);
        return add(parse_stack_copy(record, payload));
      case RecordKind::code: return add(parse_code(payload));
      case RecordKind::started:
        hear(launches_[record.pid]);
        copied_processes_.erase(record.pid);
        return add(Renamed{std::string(payload), true});
      case RecordKind::named: return add(Renamed{std::string(payload)});
      case RecordKind::ended: return add(Exited{});
      case RecordKind::exec_failed: return hear(launches_[record.pid]);
      case RecordKind::exec_started:
        if (Launch& launch = launches_[record.pid]; record.time_ns > launch.launched_ns) {
          launch = {record.time_ns, launch.heard_ns, std::string(payload)};
        }
        return;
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

  void note_unsampled_programs(profile::Run& run) const {
    std::set<std::string> programs;
    for (const auto& [pid, launch] : launches_) {
      if (launch.launched_ns > launch.heard_ns) programs.insert(fs::path(launch.program).filename());
    }
    if (programs.empty()) return;
    const size_t shown = std::min<size_t>(programs.size(), 5);
    add_note(run,
             "Not sampled: {}{}. The signal engine cannot enter a program that is static, setuid, 32-bit, for "
             "another libc or run as another user.",
             fmt::join(programs.begin(), std::next(programs.begin(), static_cast<ptrdiff_t>(shown)), ", "),
             shown < programs.size() ? fmt::format(" and {} more", programs.size() - shown) : "");
  }

  const profile::Event event_;
  const bool wants_off_cpu_;
  SamplerRing ring_;
  const std::vector<std::string> environment_ = ring_.environment();
  Descriptor drain_timer_ = start_drain_timer();
  std::unordered_map<uint32_t, Launch> launches_;  // by process
  std::unordered_map<uint32_t, CopiedProcess> copied_processes_;
  uint64_t stacks_ = 0;
  uint64_t periods_ = 0;
  bool had_forks_under_way_ = false;  // as the last drain began
  bool has_stopped_ = false;
};

}  // namespace

std::unique_ptr<Engine> start_signal_engine(const Scope& scope, const SamplingOptions& options) {
  check_scope(scope);
  if (options.tables != binary::TablePreference::dwarf_first) {
    throw Failure("the signal engine always unwinds by the best source; leave out --unwind");
  }
  return std::make_unique<SignalEngine>(scope, options);
}

}  // namespace unspool::sources
