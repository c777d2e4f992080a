// One backtrace, by a bare frame-pointer chase, libunwind, glibc and unspool, on the same stacks in the same run.
// Usage: backtrace_bench [FILTER]      runs the rows whose label holds FILTER

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "call_graph.h"
#include "clock.h"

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

double nanoseconds_per_tick() {
  const uint64_t start = nanoseconds();
  const uint64_t start_ticks = ticks();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return static_cast<double>(nanoseconds() - start) / static_cast<double>(ticks() - start_ticks);
}

std::byte* map_memory(size_t size, int protection) {
  void* memory = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::runtime_error("cannot map memory");
  return static_cast<std::byte*>(memory);
}

// As a JIT compiler makes them: with frame pointers and no tables, 64 to a page.
const CallGraph* generate_graph() {
#if defined(__x86_64__)
  // push rbp; mov rbp, rsp; sub rsp, SIZE; add rdi, 8; call [rdi]; leave; ret
  std::array<uint8_t, 16> code = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0,
                                  0x48, 0x83, 0xc7, 8,    0xff, 0x17, 0xc9, 0xc3};
  constexpr size_t spacing = 64;
  static CallGraph graph;
  std::byte* next = map_memory(function_count * spacing, PROT_READ | PROT_WRITE | PROT_EXEC);
  for (Step& step : graph.distinct) {
    code[7] = static_cast<uint8_t>((code[7] + 16) % 128);
    step.function = reinterpret_cast<decltype(step.function)>(std::memcpy(next, code.data(), code.size()));
    next += spacing;
  }
  return &graph;
#else
  return nullptr;
#endif
}

enum class Stack : uint8_t { thread, fiber, declared_fiber };

void run_on_fiber(Stack kind, const std::function<void()>& work) {
  constexpr size_t size = 1 << 20;
  std::byte* const memory = map_memory(size, PROT_READ | PROT_WRITE);
  if (kind == Stack::declared_fiber && unspool_declare_stack(memory, size) != 0)
    throw std::runtime_error("cannot declare a stack");
  static const std::function<void()>* current;
  current = &work;
  ucontext_t caller;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {memory, 0, size};
  fiber.uc_link = &caller;
  makecontext(&fiber, [] { (*current)(); }, 0);
  swapcontext(&caller, &fiber);
  unspool_forget_stack(memory);
  munmap(memory, size);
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
  bool has_all_depths = false;
  bool has_tables = true;  // without them, glibc stops at the first frame
  Stack stack = Stack::thread;
};

struct Change {
  const char* name;
  int frames;
  unspool_caching caching = UNSPOOL_CACHE_ALL;
};

class Benchmark {
 public:
  explicit Benchmark(std::string filter) : filter_(std::move(filter)) {}

  void run() {
    const auto* library = symbol<const CallGraph*>(LIBRARY_AS_SHIPPED, "graph_as_shipped");
    const auto* library_fp = symbol<const CallGraph*>(LIBRARY_WITH_FRAME_POINTERS, "graph_with_frame_pointers");
    const auto* without_id = symbol<const CallGraph*>(LIBRARY_WITHOUT_BUILD_ID, "graph_as_shipped");
    const CallGraph* const program = &graph_as_shipped;
    const CallGraph* const program_fp = &graph_with_frame_pointers;
    const CallGraph* const generated = generate_graph();
    const std::array places = {Place{"program", program, program_fp, true},
                               Place{"program+fp", program_fp, program_fp},
                               Place{"dlopened", library, library_fp, true},
                               Place{"dlopened+fp", library_fp, library_fp},
                               Place{"no build id", without_id, library_fp},
                               Place{"generated", generated, generated, false, false},
                               Place{"fiber", program, program_fp, true, true, Stack::fiber},
                               Place{"declared fiber", program, program_fp, false, true, Stack::declared_fiber}};
    fmt::print("{:44} {:>7} {:>9} {:>8} {:>8} {:>7} {:>10} {:>7}\n", "nanoseconds a walk", "chase", "libunwind",
               "glibc", "unspool", "/chase", "/libunwind", "/glibc");
    for (const Place& place : places) {
      if (place.stack != Stack::thread) {
        run_on_fiber(place.stack, [&] { compare_depths(place); });
      } else if (place.walked != nullptr) {
        compare_depths(place);
      }
    }
    compare_threads();
  }

 private:
  void compare_depths(const Place& place) {
    for (const auto& [depth, max] : {std::pair{16, 0}, {64, 0}, {256, 64}, {256, 0}, {deepest, 0}}) {
      if (place.has_all_depths || depth == 64 || max != 0) compare_changes(place, false, depth, max);
    }
    if (place.has_tables) compare_changes(place, true, 64, 0);
  }

  void compare_changes(const Place& place, bool recursive, int depth, int max) {
    constexpr std::array changes = {Change{"same", 0}, Change{"4 change", 4}, Change{"all change", deepest},
                                    Change{"cache off", deepest, UNSPOOL_CACHE_NONE}};
    for (const Change& change : changes) {
      const std::string label = fmt::format("{}{}, {}{}, {}", place.name, recursive ? " large" : "", depth,
                                            max != 0 ? fmt::format(" cut at {}", max) : "", change.name);
      if (label.find(filter_) == std::string::npos) continue;
      compare(label, place, {place.walked, recursive, depth, max != 0 ? max : depth + 32, change.frames}, change);
    }
  }

  void compare(const std::string& label, const Place& place, const Workload& work, const Change& change) {
    const bool cache_off = change.caching == UNSPOOL_CACHE_NONE;
    if (cache_off && !place.has_tables) return;
    unspool_set_caching(change.caching);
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
      times[2].push_back(place.has_tables ? time_walks(work, backtrace, slow_walks, round) - timer : NAN);
      times[3].push_back(time_walks(work, unspool_backtrace, cache_off ? slow_walks : walks, round) - timer);
    }
    const auto against = [&](size_t peer) {
      std::vector<double> ratios(rounds);
      std::ranges::transform(times[3], times[peer], ratios.begin(), std::divides());
      return median(ratios);
    };
    fmt::print("{:44} {:7.0f} {:9.0f} {:8.0f} {:8.0f} {:7.2f} {:10.2f} {:7.3f}\n", label, median(times[0]) * scale_,
               median(times[1]) * scale_, median(times[2]) * scale_, median(times[3]) * scale_, against(0), against(1),
               against(2));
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
};

}  // namespace

unsigned site_at_step(const Step* step) { return descent.sites[step - descent.steps.data()]; }

int main(int argc, char** argv) {
  try {
    Benchmark(argc > 1 ? argv[1] : "").run();
    return 0;
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "backtrace_bench: %s\n", error.what());
    return 2;
  }
}
