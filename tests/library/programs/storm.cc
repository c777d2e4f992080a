// SIGPROF, as fast as it can be taken, on threads that do what a profiler must not get in the way of. For each kind of
// work it prints the number of samples, how many ended as a throw was landing and at how many instructions, and how
// many others did not lead back to the thread's start.
//
//   storm [LEAST_SAMPLES LEAST_ROUNDS]

#include <dlfcn.h>
#include <sys/wait.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <vector>

#include "require.h"
#include "route.h"
#include "tripwires.h"

namespace {

constexpr int most_frames = 128;
unsigned long least_samples = 3000;
unsigned long least_rounds = 100;

struct Worker {
  const char* name;
  hop_function* work;
  timer_t timer;
  void* root;  // a return address that all of its stacks hold
  std::atomic<unsigned> samples;
  std::atomic<unsigned> landing;
  std::array<std::atomic<void*>, 256> landing_pcs;  // each instruction once
  std::atomic<unsigned> astray;
};

thread_local Worker* this_worker;
std::atomic<unsigned> unfinished;
hop_menu menu;
dl_find_object libgcc;

bool holds_root(void** pcs, int count) { return std::find(pcs, pcs + count, this_worker->root) != pcs + count; }

// Such a stack ends in libgcc, and says that it is not whole.
bool ends_at_landing(void* context, void* last_pc) {
  const auto go_on = [](const unspool_frame* /*frame*/, void* /*data*/) { return 0; };
  return last_pc >= libgcc.dlfo_map_start && last_pc < libgcc.dlfo_map_end &&
         unspool_walk(context, go_on, nullptr) == UNSPOOL_END_BAD_RETURN_ADDRESS;
}

void note_landing(void* pc) {
  ++this_worker->landing;
  for (std::atomic<void*>& place : this_worker->landing_pcs) {
    if (place == nullptr) place = pc;
    if (place == pc) return;
  }
}

// Each signal asks for the next, so that the work goes on however slow the machine is.
void ask_for_signal() {
  const itimerspec soon = {{}, {0, 20'000 + this_worker->samples % 64 * 1000}};
  timer_settime(this_worker->timer, 0, &soon, nullptr);
}

void on_sample(int /*number*/, siginfo_t* /*info*/, void* context) {
  void* from_handler[most_frames];
  void* from_context[most_frames];
  const int error = errno;
  arm_tripwires();
  const int all = unspool_backtrace(from_handler, most_frames);
  const int count = unspool_backtrace_from(context, from_context, most_frames);
  disarm_tripwires();
  REQUIRE(errno == error);
  const bool agree = all == count + 2 && std::equal(from_context, from_context + count, from_handler + 2);
  ++this_worker->samples;
  if (agree && ends_at_landing(context, from_context[count - 1])) {
    note_landing(from_context[0]);
  } else if (!agree || !holds_root(from_context, count)) {
    ++this_worker->astray;
  }
  ask_for_signal();
}

int allocate(const hop* /*self*/) {
  for (size_t size = 16; size < 1 << 20; size *= 3) {
    void* volatile memory = std::malloc(size);
    std::free(memory);
  }
  return 0;
}

int throw_number(const hop* /*self*/) { throw 1; }

int throw_and_catch(const hop* /*self*/) {
  const hop route[] = {{lean_hops[hop_saving]}, {framed_hops[hop_alloca]}, {throw_number}};
  try {
    return follow(route);
  } catch (int number) {
    return number;
  }
}

int walk(const hop* /*self*/) {
  void* pcs[most_frames];
  REQUIRE(holds_root(pcs, unspool_backtrace(pcs, most_frames)));
  return 0;
}

int fork_and_walk(const hop* self) {
  const pid_t child = fork();
  if (child == 0) _exit(walk(self));
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(status == 0);
  return 0;
}

// The two libraries keep taking each other's address.
int load_and_unload(const hop* /*self*/) {
  for (const char* path : {FIRST_TWIN, SECOND_TWIN}) {
    void* library = dlopen(path, RTLD_LAZY);
    REQUIRE(library != nullptr);
    const hop route[] = {{reinterpret_cast<hop_function*>(dlsym(library, "twin_hop"))}, {walk}};
    follow(route);
    dlclose(library);
  }
  return 0;
}

[[gnu::noinline]] void work_in_storm(Worker& worker) {
  this_worker = &worker;
  worker.root = __builtin_return_address(0);
  sigevent event = {.sigev_signo = SIGPROF, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = gettid();
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &worker.timer) == 0);
  ask_for_signal();
  uint64_t random = 0;
  bool finished = false;
  for (unsigned round = 0; unfinished > 0; ++round) {
    hop route[5];
    choose_route(&menu, &random, route, round % 5, worker.work);
    follow(route);
    if (finished || round < least_rounds || worker.samples < least_samples) continue;
    finished = true;
    --unfinished;
  }
  timer_delete(worker.timer);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 3) {
    least_samples = std::strtoul(argv[1], nullptr, 10);
    least_rounds = std::strtoul(argv[2], nullptr, 10);
  }
  add_sound_hops(&menu);
  REQUIRE(_dl_find_object(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &libgcc) == 0);
  struct sigaction action = {};
  action.sa_sigaction = on_sample;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGPROF, &action, nullptr);
  Worker workers[] = {{"malloc", allocate},        {"throw", throw_and_catch},  {"fork", fork_and_walk},
                      {"dlopen", load_and_unload}, {"reopen", load_and_unload}, {"walk", walk}};
  unfinished = std::size(workers);
  std::vector<std::thread> threads;
  for (Worker& worker : workers) threads.emplace_back(work_in_storm, std::ref(worker));
  for (std::thread& thread : threads) thread.join();
  for (const Worker& worker : workers) {
    const auto pcs =
        std::count_if(worker.landing_pcs.begin(), worker.landing_pcs.end(), [](void* pc) { return pc != nullptr; });
    std::printf("%s %u %s_landing %u %s_landing_pcs %td %s_astray %u\n", worker.name, worker.samples.load(),
                worker.name, worker.landing.load(), worker.name, pcs, worker.name, worker.astray.load());
  }
}
