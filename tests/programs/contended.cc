// One thread holds a mutex for long, and others want it briefly. Idle threads wait on a condition variable meanwhile.
// Usage: contended [ping-pong]

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

#include "burn.h"

#define SITE extern "C" FRAME void

using namespace std::chrono_literals;

namespace {

std::mutex mutex;
std::mutex idle_mutex;
std::condition_variable has_work;
std::atomic<bool> is_done = false;
int value = 0;

// Prints the milliseconds that it took.
template <class Work>
void timed(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  printf("%f\n", std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace

// It ends in a tail call of pthread_mutex_unlock().
SITE rebuild_index() {
  const std::lock_guard guard(mutex);
  usleep(10'000);
}

SITE look_up() {
  const std::lock_guard guard(mutex);
  ++value;
}

SITE await_work() {
  std::unique_lock guard(idle_mutex);
  has_work.wait(guard, [] { return is_done.load(); });
}

SITE exchange(int in, int out, int rounds) {
  char byte = 0;
  for (int i = 0; i < rounds && write(out, &byte, 1) == 1 && read(in, &byte, 1) == 1;) ++i;
}

SITE rare_stall() {
  usleep(200'000);
  ++value;
}

// Very many short waits, a long one, and one that is under way at the end.
void ping_pong() {
  int there[2];
  int back[2];
  if (pipe(there) != 0 || pipe(back) != 0) return;
  std::thread([&] {
    for (char byte = 0; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) {
    }
  }).detach();
  timed([&] { exchange(back[0], there[1], 10'000); });
  timed(rare_stall);
}

int main(int count, char** /*arguments*/) {
  if (count > 1) return ping_pong(), 0;
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back(await_work);
    threads.emplace_back([] {
      for (; !is_done; usleep(500)) look_up();
    });
  }
  for (int i = 0; i < 30; ++i, usleep(1000)) rebuild_index();
  {
    const std::lock_guard guard(idle_mutex);
    is_done = true;
  }
  has_work.notify_all();
  for (std::thread& thread : threads) thread.join();
}
