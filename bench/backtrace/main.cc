// One backtrace, by a bare frame-pointer chase, libunwind, glibc and unspool, on the same stacks in the same run.
// Usage: backtrace_bench [FILTER]      runs the rows whose label holds FILTER; exits with 1 if a target is missed

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "call_graph.h"

namespace {

using Backtrace = int (*)(void**, int);

constexpr int deepest = 1024;
constexpr int rounds = 9;

// The least that a frame-pointer walk can be: it checks nothing but the end of the chain.
[[gnu::noinline]] int chase(void** pcs, int max) {
  int count = 0;
  for (auto* const* frame = static_cast<void* const*>(__builtin_frame_address(0)); count < max && frame != nullptr;
       frame = static_cast<void* const*>(frame[0])) {
    pcs[count++] = frame[1];
  }
  return count;
}

[[gnu::noinline]] int nothing(void** /*pcs*/, int /*max*/) { return 0; }

uint64_t ticks() {
#if defined(__x86_64__)
  __builtin_ia32_lfence();
  const uint64_t now = __builtin_ia32_rdtsc();
  __builtin_ia32_lfence();
  return now;
#else
  return std::chrono::steady_clock::now().time_since_epoch().count();
#endif
}

double nanoseconds_per_tick() {
  const auto start = std::chrono::steady_clock::now();
  const uint64_t start_ticks = ticks();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / static_cast<double>(ticks() - start_ticks);
}

struct Workload {
  const CallGraph* graph;
  bool recursive;  // through the one large function
  int depth;
  int max;       // frames asked for
  int changing;  // how many of the innermost frames are drawn anew for each walk
};

// The state of the one measurement that a thread has under way.
struct Descent {
  std::array<Step, deepest + 1> steps;
  std::array<unsigned, deepest + 1> sites;
  std::array<void*, deepest + 32> pcs;
  Backtrace backtrace;
  int max;
  int count;
  uint64_t elapsed;
};
thread_local Descent descent;

long innermost(const Step* /*step*/) {
  Descent& state = descent;
  const uint64_t start = ticks();
  state.count = state.backtrace(state.pcs.data(), state.max);
  state.elapsed = ticks() - start;
  return 0;
}

// The mean ticks of a walk. The slowest hundredth is left out: those met an interrupt.
double time_walks(const Workload& work, Backtrace backtrace, int walks, unsigned seed) {
  std::minstd_rand random(seed);
  Descent& state = descent;
  state.backtrace = backtrace;
  state.max = work.max;
  state.steps[work.depth - 1] = {innermost};
  std::vector<uint64_t> times;
  const int warm_up = walks / 2;
  for (int walk = 0; walk < warm_up + walks; ++walk) {
    for (int i = walk == 0 ? 0 : std::max(0, work.depth - 1 - work.changing); i < work.depth - 1; ++i) {
      state.steps[i] = work.recursive ? work.graph->large : work.graph->distinct[random() % function_count];
      state.sites[i] = random() % site_count;
    }
    state.steps[0].function(state.steps.data());
    if (backtrace != nothing && state.count < std::min(work.depth, work.max))
      throw std::runtime_error("a walk fell short");
    if (walk >= warm_up) times.push_back(state.elapsed);
  }
  std::ranges::sort(times);
  times.resize(times.size() - times.size() / 100);
  return std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <class T>
T symbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  void* address = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (address == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<T>(address);
}

struct Place {
  const char* name;
  const CallGraph* walked;
  const CallGraph* chased;  // the chase needs frame pointers
};

struct Change {
  const char* name;
  int frames;
  double most_against_chase;
};

class Benchmark {
 public:
  explicit Benchmark(std::string filter) : filter_(std::move(filter)) {}

  bool run() {
    const auto* library = symbol<const CallGraph*>(LIBRARY_AS_SHIPPED, "graph_as_shipped");
    const auto* library_fp = symbol<const CallGraph*>(LIBRARY_WITH_FRAME_POINTERS, "graph_with_frame_pointers");
    const std::array places = {Place{"program", &graph_as_shipped, &graph_with_frame_pointers},
                               Place{"program+fp", &graph_with_frame_pointers, &graph_with_frame_pointers},
                               Place{"dlopened", library, library_fp}, Place{"dlopened+fp", library_fp, library_fp}};
    fmt::print("{:44} {:>7} {:>9} {:>8} {:>8} {:>7} {:>10} {:>7}\n", "nanoseconds a walk", "chase", "libunwind",
               "glibc", "unspool", "/chase", "/libunwind", "/glibc");
    for (const Place& place : places) {
      for (const auto& [depth, max] : {std::pair{16, 0}, {64, 0}, {256, 64}, {256, 0}, {deepest, 0}}) {
        if (place.walked == place.chased && depth != 64 && max == 0) continue;
        compare_changes(place, false, depth, max);
      }
      compare_changes(place, true, 64, 0);
    }
    compare_threads();
    return all_met_;
  }

 private:
  void compare_changes(const Place& place, bool recursive, int depth, int max) {
    constexpr std::array changes = {Change{"same", 0, 1}, Change{"4 change", 4, 2}, Change{"all change", deepest, 5},
                                    Change{"cache off", deepest, 0}};
    for (const Change& change : changes) {
      const std::string label = fmt::format("{}{}, {}{}, {}", place.name, recursive ? " large" : "", depth,
                                            max != 0 ? fmt::format(" cut at {}", max) : "", change.name);
      if (label.find(filter_) == std::string::npos) continue;
      compare(label, place, {place.walked, recursive, depth, max != 0 ? max : depth + 32, change.frames}, change);
    }
  }

  void compare(const std::string& label, const Place& place, const Workload& work, const Change& change) {
    const bool cache_off = change.most_against_chase == 0;
    unspool_set_caching(cache_off ? UNSPOOL_CACHE_NONE : UNSPOOL_CACHE_ALL);
    Workload chased = work;
    chased.graph = place.chased;
    chased.max = std::min(work.max, work.depth + 4);  // the chain ends in libc, which keeps no frame pointer
    const int walks = 128'000 / work.depth;
    const int slow_walks = std::max(walks / (work.recursive ? 100 : 20), 10);
    std::array<std::vector<double>, 4> times;
    for (unsigned round = 1; round <= rounds; ++round) {
      const double timer = time_walks(work, nothing, walks, round);
      times[0].push_back(time_walks(chased, chase, walks, round) - timer);
      times[1].push_back(time_walks(work, libunwind_, walks, round) - timer);
      times[2].push_back(time_walks(work, backtrace, slow_walks, round) - timer);
      times[3].push_back(time_walks(work, unspool_backtrace, cache_off ? slow_walks : walks, round) - timer);
    }
    const auto against = [&](size_t peer) {
      std::vector<double> ratios(rounds);
      std::ranges::transform(times[3], times[peer], ratios.begin(), std::divides());
      return median(ratios);
    };
    const bool has_target = std::min(work.depth, work.max) == 64;
    const bool met = cache_off ? against(2) <= 0.4 : against(0) <= change.most_against_chase && against(1) <= 0.6;
    fmt::print("{:44} {:7.0f} {:9.0f} {:8.0f} {:8.0f} {:7.2f} {:10.2f} {:7.3f}{}\n", label, median(times[0]) * scale_,
               median(times[1]) * scale_, median(times[2]) * scale_, median(times[3]) * scale_, against(0), against(1),
               against(2), has_target && !met ? "  MISSED" : "");
    all_met_ &= met || !has_target;
  }

  // The second thread always runs through the same stacks, so that the only difference is whether it walks them.
  void compare_threads() const {
    if (std::string("second thread").find(filter_) == std::string::npos) return;
    unspool_set_caching(UNSPOOL_CACHE_ALL);
    const Workload work = {&graph_as_shipped, false, 64, 96, deepest};
    const auto time_beside = [&](Backtrace other) {
      const std::jthread second([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) time_walks(work, other, 100, 2);
      });
      return time_walks(work, unspool_backtrace, 10'000, 1);
    };
    std::vector<double> ratios(rounds);
    for (double& ratio : ratios) ratio = time_beside(unspool_backtrace) / time_beside(nothing);
    fmt::print("\nWith a second thread walking too, a walk takes {:.2f} times as long.\n", median(ratios));
  }

  std::string filter_;
  Backtrace libunwind_ = symbol<Backtrace>("libunwind.so.8", "unw_backtrace");
  double scale_ = nanoseconds_per_tick();
  bool all_met_ = true;
};

}  // namespace

unsigned site_at_step(const Step* step) { return descent.sites[step - descent.steps.data()]; }

int main(int argc, char** argv) {
  try {
    return Benchmark(argc > 1 ? argv[1] : "").run() ? 0 : 1;
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "backtrace_bench: %s\n", error.what());
    return 2;
  }
}
