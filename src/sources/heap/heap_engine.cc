#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "sources/heap/heap_ledger.h"
#include "sources/heap/lane_reader.h"
#include "sources/preloaded/preload_engine.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "target/process_handle.h"

namespace unspool::sources {
namespace {

using preload::HeapRecord;
using preload::HeapRing;
using preload::Record;
using preload::RecordKind;

// A writer that meets new code holds a lane and two shards, and writers may be preempted.
uint32_t count_lanes() { return std::clamp(2 * std::thread::hardware_concurrency(), 16U, preload::max_shards / 2); }

std::unique_ptr<SamplerRing> create_ring() {
  return std::make_unique<SamplerRing>(preload::heap_sampler, 2 * count_lanes(),
                                       sizeof(HeapRing) + count_lanes() * sizeof(preload::HeapLane));
}

template <class Header>
Header take_header(std::string_view& payload) {
  Header header = {};
  payload.remove_prefix(payload.copy(reinterpret_cast<char*>(&header), sizeof header));
  return header;
}

// The memory of all processes at one moment.
struct Residency {
  target::ResidentBytes resident;
  LiveBytes live;
  uint64_t explained = 0;  // of the anonymous memory, at most

  uint64_t total() const { return resident.anonymous + resident.shared; }

  void add(const target::ResidentBytes& of_process, const LiveBytes& of_program) {
    resident = {resident.anonymous + of_process.anonymous, resident.shared + of_process.shared};
    live = {live.blocks + of_program.blocks, live.mappings + of_program.mappings};
    explained += std::min(of_process.anonymous, of_program.total());
  }
};

using Readings = std::map<uint32_t, target::ResidentBytes>;  // by program

class HeapEngine final : public PreloadEngine {
 public:
  HeapEngine(const Scope& scope, uint64_t interval) : PreloadEngine(scope, create_ring()), interval_(interval) {
    heap_.sampling_interval = interval;
    heap_.recorder = static_cast<uint32_t>(getpid());
    heap_.lane_count = count_lanes();
  }

  bool holds_target() const override { return true; }

  // Each step relies on what was published before the one before it.
  void drain(std::vector<Event>& events) override {
    if (!ledger_) ledger_.emplace(interval_, start_ns_ = now_ns());
    const uint64_t limit = heap_.sequence;
    drain_ring(events, [&](const Record& record, std::string_view payload) { take(record, payload, events); });
    std::vector<uint32_t> ended = find_ended_programs();
    const bool is_abandoned = heap_.is_abandoned;
    pace_drains(lanes_.refresh());
    ledger_->set_time(now_ns());
    if (is_abandoned) ended.clear();
    const Readings readings = read_resident_memory();
    take_calls(limit, ended);
    if (is_abandoned && limit == heap_.sequence) give_up();
    if (!readings.empty()) add_residency(readings);

    if (has_stopped()) survivors_ = programs_.size();
    std::optional<Totals> totals = has_stopped() ? ledger_->finish() : ledger_->report();
    if (!totals) return;
    if (totals->memory) totals->memory->resident = std::exchange(resident_lately_, last_resident_);
    if (has_given_up_) totals->memory.reset();
    events.push_back({.time_ns = now_ns(), .what = std::move(*totals)});
  }

  void describe(profile::Run& run) const override {
    const auto event = [&](const char* name, profile::Unit unit, uint64_t period) {
      return profile::Event{name, profile::Event::Kind::other, unit, interval_ == 0 ? 1 : period};
    };
    run.engine = "heap";
    run.events = {event("heap-peak", profile::Unit::bytes, interval_),
                  event("heap-unfreed", profile::Unit::bytes, interval_),
                  event("heap-bytes", profile::Unit::bytes, interval_), event("heap-calls", profile::Unit::count, 0)};
    if (!ledger_) return;
    if (const double error = std::sqrt(share(interval_, 1 << 20)); interval_ != 0) {
      add_note(run,
               "Blocks are sampled once in {}, so their amounts are estimates. The standard error is {:.0f}% for "
               "1 MiB, and {:.1f}% for 100 MiB. --heap=all is exact.",
               short_size(interval_), 100 * error, 10 * error);
    }
    explain_resident_memory(run);
    note_gaps(run);
    note_missed_programs(run, "--heap");
  }

 private:
  struct Program {
    uint32_t pid = 0;
    target::ProcessHandle process;
  };

  void take(const Record& record, std::string_view payload, std::vector<Event>& events) {
    if (record.kind == RecordKind::heap_program) {
      const auto header = take_header<preload::HeapProgram>(payload);
      programs_.try_emplace(header.program, record.pid, target::ProcessHandle(static_cast<pid_t>(record.pid)));
      ledger_->program(header.program);
      own_mallocs_ += header.has_own_malloc != 0 ? 1 : 0;
    } else if (record.kind == RecordKind::heap_stack) {
      const auto header = take_header<preload::HeapStack>(payload);
      const uint32_t number = ledger_->program(header.program).add_stack(header);
      if (number == 0) return;
      Sampled stack = parse_frames(record, payload);
      stack.allocator = header.is_of_mapping != 0 ? "mmap" : "malloc";
      stack.stack_number = number;
      events.push_back({record.time_ns, record.pid, record.tid, std::move(stack)});
    }
  }

  // By an exit, or by an exec that has started a later one. Children are asked first, so that none seems to end before
  // a parent that it has outlived.
  std::vector<uint32_t> find_ended_programs() const {
    std::vector<uint32_t> ended;
    std::unordered_set<uint32_t> processes;
    for (const auto& [number, program] : std::views::reverse(programs_)) {
      if (!processes.insert(program.pid).second || program.process.has_ended()) ended.push_back(number);
    }
    return ended;
  }

  // A program's memory goes with its last record, so that programs that run one after another make no peak together.
  void take_calls(uint64_t limit, std::span<const uint32_t> ended) {
    std::unordered_map<uint32_t, uint64_t> ends;  // by program: the sequence number after its last
    for (const uint32_t number : ended) ends[number] = 0;
    if (!ends.empty()) {
      lanes_.peek([&](const HeapRecord& record) {
        if (const auto end = ends.find(record.program); end != ends.end())
          end->second = std::max(end->second, record.sequence + 1);
      });
    }
    std::set<std::pair<uint64_t, uint32_t>> in_order;
    for (const auto& [number, end] : ends) in_order.emplace(end, number);
    const auto take_call = [&](const HeapRecord& record, const HeapRecord& soon) { ledger_->take(record, soon); };
    for (const auto& [end, number] : in_order) {
      if (end > limit) break;
      lanes_.merge(end, take_call);
      ledger_->end_program(number);
      programs_.erase(number);
    }
    lanes_.merge(limit, take_call);
  }

  void give_up() {
    ledger_->forget_programs();
    programs_.clear();
    has_given_up_ = true;
  }

  // Lanes are drained before they are half full. Samples alone never fill one, so then a long run takes fewer drains.
  void pace_drains(uint64_t waiting) {
    const bool is_long = interval_ != 0 && now_ns() - start_ns_ > second / 2;
    const uint64_t longest_ns = usual_drain_interval_ns * (is_long ? 4 : 1);
    uint64_t interval_ns = drain_interval_ns_;
    if (waiting > preload::lane_capacity / 3) interval_ns = std::max(interval_ns / 2, millisecond);
    if (waiting < preload::lane_capacity / 12) interval_ns = std::min(interval_ns * 2, longest_ns);
    if (std::exchange(drain_interval_ns_, interval_ns) != interval_ns) set_drain_interval(interval_ns);
  }

  // A reading takes up to 50 microseconds for each process, and readings are kept to 1% of the time.
  Readings read_resident_memory() {
    Readings readings;
    if (now_ns() < next_reading_ns_) return readings;
    next_reading_ns_ = now_ns() + std::max(std::clamp((now_ns() - start_ns_) / 32, 5 * millisecond, 50 * millisecond),
                                           programs_.size() * 5 * millisecond);
    for (const auto& [number, program] : programs_)
      readings[number] = target::read_resident_bytes(static_cast<pid_t>(program.pid));
    return readings;
  }

  // Once the calls that came before the readings have been taken.
  void add_residency(const Readings& readings) {
    Residency now;
    for (const auto& [number, resident] : readings) {
      if (programs_.contains(number)) now.add(resident, ledger_->program(number).live());
    }
    last_resident_ = now.total();
    resident_lately_ = std::max(resident_lately_, last_resident_);
    if (now.total() + now.explained > highest_.total() + highest_.explained) highest_ = now;
  }

  void explain_resident_memory(profile::Run& run) const {
    const auto& [resident, live, explained] = highest_;
    if (resident.anonymous == 0) return;
    add_note(run,
             "Around its highest, resident memory was {}: {} of files and shared memory, and {} of anonymous memory. "
             "The {} of blocks and {} of mappings that were live then explain up to {} of the latter. {}",
             short_size(highest_.total()), short_size(resident.shared), short_size(resident.anonymous),
             short_size(live.blocks), short_size(live.mappings), percent(explained, resident.anonymous),
             explained < resident.anonymous ? "The rest is static data, stacks and what the allocator keeps."
                                            : "Some of them were not resident.");
  }

  void note_gaps(profile::Run& run) const {
    if (heap_.is_abandoned) {
      add_note(run,
               "The recorder was stopped, and the target was not kept waiting. Later calls are missing, and "
               "heap-unfreed leaves out the processes that were running then.");
    } else if (survivors_ > 0) {
      add_note(run, "Processes that were still running at the end: {}. What they held counts as unfreed.", survivors_);
    }
    if (own_mallocs_ > 0) {
      add_note(run,
               "Processes whose program has a malloc of its own, so that only their mappings are seen: {}. "
               "'-e page-faults' shows where any program takes memory.",
               own_mallocs_);
    }
    if (const uint64_t count = ledger_->unseen_frees(); count > 0) {
      add_note(run,
               "Blocks that were freed by a call that --heap does not see: {} or more. Others like them may be "
               "shown as live.",
               with_commas(count));
    }
  }

  const uint64_t interval_;
  HeapRing& heap_ = HeapRing::of(ring());
  LaneReader lanes_{heap_, count_lanes()};
  std::optional<HeapLedger> ledger_;  // from the first drain on
  std::map<uint32_t, Program> programs_;
  uint64_t start_ns_ = 0;
  uint64_t drain_interval_ns_ = usual_drain_interval_ns;
  uint64_t next_reading_ns_ = 0;
  uint64_t last_resident_ = 0;
  uint64_t resident_lately_ = 0;  // the most since the last level
  Residency highest_;
  uint64_t own_mallocs_ = 0;
  size_t survivors_ = 0;
  bool has_given_up_ = false;
};

}  // namespace

std::unique_ptr<Engine> start_heap_engine(const Scope& scope, const SamplingOptions& options) {
  constexpr const char* other_way = "use '-e page-faults', which shows where any program takes memory";
  if (scope.kind != Scope::Kind::command)
    throw Failure("--heap must start the command itself; for -p, --cgroup or -a, {}", other_way);
  if (const std::optional<std::string> obstacle = find_obstacle_to_preload(scope.path))
    throw Failure("--heap cannot load its library into {}: {}, or {}", scope.path, *obstacle, other_way);
  return std::make_unique<HeapEngine>(scope, options.heap_interval.value());
}

}  // namespace unspool::sources
