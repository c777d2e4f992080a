#include "sources/preloaded/preload_engine.h"

#include <fmt/format.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "support/clock.h"
#include "support/failure.h"
#include "support/text.h"
#include "unwind/elf/program_kind.h"

namespace unspool::sources {
namespace {

using preload::Record;
using preload::RecordKind;

static_assert(preload::max_frames == target::max_frames);

Mapped parse_code(std::string_view payload) {
  preload::CodeRecord code = {};
  payload.remove_prefix(payload.copy(reinterpret_cast<char*>(&code), sizeof code));
  target::MappingInfo mapping = {code.start, std::max(code.start, code.end), code.offset, true};
  mapping.set_path(payload);
  mapping.inode = code.inode;
  mapping.build_id = to_hex({code.build_id, std::min(code.build_id_size, sizeof code.build_id)});
  return {.mapping = mapping, .is_hidden = is_sampler(mapping.path)};
}

Sampled parse_crash(const Record& record, std::string_view payload) {
  preload::CrashRecord crash = {};
  payload.remove_prefix(payload.copy(reinterpret_cast<char*>(&crash), sizeof crash));
  Sampled sample = parse_frames(record, payload);
  sample.fault = {crash.signal, crash.code, crash.address};
  return sample;
}

}  // namespace

std::optional<std::string> find_obstacle_to_preload(const std::string& program) {
  Path storage;
  const Program found = inspect_program(search_path(program.c_str(), storage));
  const std::string subject =
      found.interpreter[0] == '\0' ? "it" : fmt::format("its interpreter {}", found.interpreter.data());
  switch (found.kind) {
    case ProgramKind::ordinary: break;
    case ProgramKind::static_program: return subject + " is statically linked; link it dynamically";
    case ProgramKind::privileged: return subject + " is setuid, setgid or has capabilities; run a plain copy of it";
    case ProgramKind::other_libc: return subject + " uses another libc than glibc; build it for glibc";
    case ProgramKind::other_machine: return subject + " is 32-bit or for another architecture; build it for this one";
  }
  return std::nullopt;
}

target::TickCopy take_tick_part(const Record& record, std::string_view& payload) {
  if (record.tick_size < sizeof(preload::TickPart) || record.tick_size > payload.size()) return {};
  std::string_view rest = payload.substr(payload.size() - record.tick_size);
  payload.remove_suffix(rest.size());
  const auto take = [&](auto& value) { rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&value), sizeof value)); };
  preload::TickPart part = {};
  take(part);
  target::TickCopy tick = {part.runtime == tick_of_python ? tick_of_python : tick_of_none, part.is_whole != 0};
  tick.frames.resize(std::min<size_t>(part.frame_count, rest.size() / sizeof(CopiedFrame)));
  std::ranges::for_each(tick.frames, take);
  for (ObjectExtent object = {}; rest.size() >= sizeof object;) {
    take(object);
    const uint64_t size = std::min<uint64_t>(object.size, rest.size());
    tick.objects.push_back({reinterpret_cast<const uint8_t*>(rest.data()), size, object.address});
    rest.remove_prefix(std::min((size + 7) / 8 * 8, rest.size()));
  }
  return tick;
}

Sampled parse_frames(const Record& record, std::string_view words) {
  Sampled sample = {.source = StackSource::walked, .count = std::max(record.count, 1U)};
  sample.user.tick = take_tick_part(record, words);
  if (!sample.user.tick.objects.empty()) sample.keep_stack();
  target::Stack& walked = sample.listed;
  walked.ending = std::min(static_cast<Ending>(record.ending), Ending::stack_loop);
  walked.frames.resize(words.size() / sizeof(uint64_t));
  for (size_t i = 0; i < walked.frames.size(); ++i) {
    uint64_t word = 0;
    std::memcpy(&word, words.data() + i * sizeof word, sizeof word);
    walked.frames[i] = {.address = word & preload::address_mask,
                        .method = std::min(static_cast<Method>(word >> preload::method_shift), Method::signal_frame)};
  }
  return sample;
}

PreloadEngine::PreloadEngine(const Scope& scope, std::unique_ptr<SamplerRing> ring)
    : ring_(std::move(ring)), drain_timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  set_drain_interval(usual_drain_interval_ns);
  launches_[scope.first_pid()] = {.launched_ns = now_ns(), .program = scope.path};
}

bool PreloadEngine::expects_new_process() const {
  return had_forks_under_way_ || std::ranges::any_of(launches_, [](const auto& entry) {
           return entry.second.launched_ns > entry.second.heard_ns && !is_gone(entry.first);
         });
}

void PreloadEngine::stop() {
  ring().is_closed = true;
  has_stopped_ = true;
}

void PreloadEngine::set_drain_interval(uint64_t interval_ns) const {
  const timespec interval = {0, static_cast<long>(interval_ns)};
  const itimerspec schedule = {interval, interval};
  if (timerfd_settime(drain_timer_.get(), 0, &schedule, nullptr) != 0)
    throw Failure("cannot set a timer: {}", error_text());
}

void PreloadEngine::drain_ring(std::vector<Event>& events, const SamplerRing::TakeRecord& take) {
  uint64_t expirations = 0;
  std::ignore = read(drain_timer_.get(), &expirations, sizeof expirations);
  had_forks_under_way_ = ring().forks_under_way > 0;
  ring_->drain([&](const Record& record, std::string_view payload) {
    follow(record, payload, events);
    take(record, payload);
  });
}

void PreloadEngine::follow(const Record& record, std::string_view payload, std::vector<Event>& events) {
  const auto add = [&](auto what) { events.push_back({record.time_ns, record.pid, record.tid, std::move(what)}); };
  const auto hear = [&](Launch& launch) { launch.heard_ns = std::max(launch.heard_ns, record.time_ns); };
  switch (record.kind) {
    case RecordKind::code: return add(parse_code(payload));
    case RecordKind::started: hear(launches_[record.pid]); return add(Renamed{std::string(payload), true});
    case RecordKind::named: return add(Renamed{std::string(payload)});
    case RecordKind::crash: return add(parse_crash(record, payload));
    case RecordKind::ended: return add(Exited{});
    case RecordKind::exec_failed: return hear(launches_[record.pid]);
    case RecordKind::exec_started:
      if (Launch& launch = launches_[record.pid]; record.time_ns > launch.launched_ns)
        launch = {record.time_ns, launch.heard_ns, std::string(payload)};
      return;
    default: return;
  }
}

void PreloadEngine::note_missed_programs(profile::Run& run, std::string_view subject) const {
  std::set<std::string_view> programs;
  for (const auto& [pid, launch] : launches_) {
    if (has_stopped_ && launch.launched_ns > launch.heard_ns) programs.insert(base_name(launch.program));
  }
  if (const size_t shown = std::min<size_t>(programs.size(), 5); shown > 0) {
    add_note(run,
             "Not sampled: {}{}. {} cannot enter a program that is static, setuid, 32-bit, for another libc or run as "
             "another user.",
             fmt::join(programs.begin(), std::next(programs.begin(), static_cast<ptrdiff_t>(shown)), ", "),
             shown < programs.size() ? fmt::format(" and {} more", programs.size() - shown) : "", subject);
  }
  if (const uint32_t count = ring().processes_in_other_namespaces)
    add_note(run, "Processes in other pid namespaces were not sampled: {} or more.", count);
  if (const uint32_t count = ring().processes_with_filters) {
    add_note(run,
             "Processes that installed a seccomp filter, which could have killed them for the sampler's system calls: "
             "{}. From then on they and their children were not sampled{}",
             count, run.engine == "heap" ? ", and heap-unfreed leaves them out." : ". The perf engine samples them.");
  }
}

}  // namespace unspool::sources
