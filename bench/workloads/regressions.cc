// Ten functions, of which -DSLOWER=N makes one slower. The program times that one by its own clock, and prints its name
// and the nanoseconds. -DTIMED=N names it in the build that is not slower.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

#ifndef TIMED
#define TIMED 0
#define SLOWER (-1)
#endif

#define FRAME __attribute__((noinline))

extern "C" unsigned long library_digest(long rounds);

namespace {

volatile unsigned long sink;

constexpr long size(int function, long usual, long slower) { return SLOWER == function ? slower : usual; }

// The work is written out in each function, so that each is the innermost one.
#define CHURN(rounds)                                                                         \
  unsigned long state = sink;                                                                 \
  for (long i = 0; i < (rounds); ++i) state = (state ^ state >> 29) * 0x9e3779b97f4a7c15 + 1; \
  sink = state

FRAME void steady() { CHURN(600'000'000); }
FRAME void large_loop() { CHURN(size(0, 100'000'000, 500'000'000)); }
FRAME void small_loop() { CHURN(size(1, 5'000'000, 35'000'000)); }

FRAME void find_duplicates() {
  static int values[40'000];
  for (int i = 0; i < 40'000; ++i) values[i] = i * 7919 % 40'009;
  for (long i = 0; i < 40'000; ++i) {
    for (long j = i - size(2, 500, 20'000) < 0 ? 0 : i - size(2, 500, 20'000); j < i; ++j) {
      if (values[i] == values[j]) sink = j;
    }
  }
}

FRAME void walk_table() {
  static unsigned table[1 << 24];
  for (unsigned i = 0; i < 1 << 24; ++i) table[i] = (i * size(3, 1, 1'664'525) + 1) % (1 << 24);
  unsigned at = 0;
  for (int i = 0; i < 4'000'000; ++i) at = table[at];
  sink = at;
}

FRAME void build_strings() {
  for (long i = 0; i < 4'000'000; ++i) {
    const std::string text(size(4, 8, 2000), static_cast<char>(i));
    sink = reinterpret_cast<unsigned long>(text.data());
  }
}

FRAME void write_log() {
  static const char text[4096] = {};
  const int file = open("/dev/null", O_WRONLY | O_CLOEXEC);
  for (long i = 0; i < size(5, 10'000, 1'500'000); ++i) sink = write(file, text, sizeof text);
  close(file);
}

FRAME void retry_later() {
  for (int i = 0; i < 20; ++i) usleep(size(6, 1000, 15'000));
}

[[gnu::always_inline]] inline void inlined_hash() { CHURN(size(7, 20'000'000, 150'000'000)); }

FRAME void call_inlined() {
  inlined_hash();
  sink = 1;
}

template <class Work>
void timed(int function, const char* name, Work work, clockid_t clock = CLOCK_PROCESS_CPUTIME_ID) {
  timespec start;
  timespec end;
  clock_gettime(clock, &start);
  work();
  clock_gettime(clock, &end);
  if (function == TIMED)
    std::printf("%s %ld\n", name, (end.tv_sec - start.tv_sec) * 1'000'000'000 + end.tv_nsec - start.tv_nsec);
}

void run_workers() {
  const auto job = [] { CHURN(size(8, 10'000'000, 60'000'000)); };
  std::vector<std::thread> workers;
  workers.reserve(4);
  for (int i = 0; i < 4; ++i) workers.emplace_back(job);
  for (std::thread& worker : workers) worker.join();
}

}  // namespace

int main() {
  steady();
  timed(0, "large_loop", large_loop);
  timed(1, "small_loop", small_loop);
  timed(2, "find_duplicates", find_duplicates);
  timed(3, "walk_table", walk_table);
  timed(4, "build_strings", build_strings);
  timed(5, "write_log", write_log);
  timed(6, "retry_later", retry_later, CLOCK_MONOTONIC);
  timed(7, "inlined_hash", call_inlined);
  timed(8, "run_workers.*lambda", run_workers);
  timed(9, "library_digest", [] { sink = library_digest(size(9, 20'000'000, 200'000'000)); });
}
