// Allocations whose sizes and callers are known. Usage: heap_shapes MODE

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>
#include <thread>

#include "burn.h"

#define SITE extern "C" FRAME void

namespace {

void* volatile kept;
volatile size_t too_much = SIZE_MAX / 2;
std::array<void*, 100'000> blocks;
constexpr size_t page = 4096;

void require(bool condition) {
  if (!condition) abort();
}

char* map(size_t pages, int protection = PROT_READ | PROT_WRITE) {
  return static_cast<char*>(mmap(nullptr, pages * page, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

template <class Work>
void in_child(pid_t child, Work work) {
  if (child == 0) {
    work();
    _exit(0);
  }
  int status = 0;
  require(waitpid(child, &status, 0) == child && status == 0);
}

}  // namespace

SITE leak() {
  for (int i = 0; i < 100'000; ++i) kept = malloc(301);
}

SITE spike() {
  for (void*& block : blocks) block = operator new(1001);
  for (void* block : blocks) operator delete(block);
}

SITE churn(int count) {
  for (int i = 0; i < count; ++i) {
    kept = malloc(200);
    free(kept);
  }
}

// Each keeps one block, and frees another.
SITE by_calloc() { free(kept = calloc(3, 11)), kept = calloc(3, 11); }
SITE by_realloc() { kept = realloc(realloc(nullptr, 10), 100'001); }
SITE by_reallocarray() { kept = reallocarray(reallocarray(nullptr, 2, 5), 7, 11); }
SITE by_aligned_alloc() { free(kept = aligned_alloc(64, 128)), kept = aligned_alloc(64, 128); }
SITE by_memalign() { free(kept = memalign(64, 129)), kept = memalign(64, 129); }
SITE by_valloc() { free(kept = valloc(130)), kept = valloc(130); }
SITE by_strdup() { free(kept = strdup("twelve bytes")), kept = strdup("twelve bytes"); }
SITE by_new_array() { delete[] static_cast<char*>(kept = new char[131]), kept = new char[131]; }
SITE by_new_nothrow() { operator delete(kept = operator new(132, std::nothrow), 132), kept = operator new(132); }

SITE by_new_aligned() {
  constexpr auto alignment = std::align_val_t{64};
  operator delete(kept = operator new(192, alignment), alignment);
  kept = operator new[](192, alignment, std::nothrow);
}

SITE by_posix_memalign() {
  require(posix_memalign(blocks.data(), 64, 133) == 0);
  free(blocks[0]);
  require(posix_memalign(blocks.data(), 64, 133) == 0);
}

SITE by_failed_realloc() {
  free(kept = malloc(134));
  kept = malloc(134);
  require(realloc(kept, too_much) == nullptr && malloc(too_much) == nullptr);
}

SITE cut_mapping() { munmap(map(10) + 3 * page, 4 * page); }
SITE reserve_and_commit() { mprotect(map(1000, PROT_NONE) + page, 5 * page, PROT_READ | PROT_WRITE); }
SITE grow_mapping() { kept = mremap(map(2), 2 * page, 700 * page, MREMAP_MAYMOVE); }
SITE fail_to_grow() { require(mremap(map(9), 2 * page, 700 * page, 0) == MAP_FAILED); }

SITE replace_by_file() {
  FILE* self = fopen("/proc/self/exe", "re");
  kept = mmap(map(3), page, PROT_READ, MAP_PRIVATE | MAP_FIXED, fileno(self), 0);
  require(fclose(self) == 0);
}

// Each thread frees what another has allocated, but for the last block.
SITE pass_around() {
  static std::atomic<void*> passed;
  for (int i = 0; i < 50'000; ++i) free(passed.exchange(realloc(malloc(8), 77)));
}

SITE hold_in_parent() { kept = malloc(5'000'000); }
SITE hold_in_child() { kept = malloc(7'000'000); }
SITE hold_after_exec() { kept = malloc(9'000'000); }

SITE on_fiber() { kept = malloc(1 << 20); }

namespace {

void make_processes(const char* self) {
  hold_in_parent();
  in_child(fork(), [] { free(kept), hold_in_child(); });
  in_child(static_cast<pid_t>(syscall(SYS_fork)), [] { free(kept), hold_in_child(); });
  in_child(fork(), [&] { hold_in_child(), execle(self, self, "after-exec", nullptr, nullptr); });
}

// Of the parent's three blocks, the child frees one before the parent's end and one after it.
void become_daemon() {
  for (size_t i = 0; i < 3; ++i) hold_in_parent(), blocks[i] = kept;
  const pid_t parent = getpid();
  std::array<int, 2> freed = {};
  char byte = 0;
  require(pipe(freed.data()) == 0);
  if (fork() != 0) _exit(read(freed[0], &byte, 1) == 1 ? 0 : 1);
  free(blocks[0]);
  require(write(freed[1], &byte, 1) == 1);
  while (getppid() == parent) usleep(1000);
  free(blocks[1]);
  hold_in_child();
}

// What a program could notice of a wrapper.
void print_observations() {
  printf("dlerror: %s\n", dlerror() != nullptr ? "set" : "clear");
  errno = EDOM;
  churn(200'000);
  printf("errno: %d\n", errno);
  std::set_new_handler([] { puts("new handler"), std::set_new_handler(nullptr); });
  try {
    // Debian's mimalloc is built as C, and aborts instead.
    if (dlsym(RTLD_DEFAULT, "mi_malloc") == nullptr) kept = operator new(too_much);
  } catch (const std::bad_alloc&) {
    puts("bad_alloc");
  }
  errno = 0;
  const void* block = reallocarray(nullptr, too_much, 4);
  printf("overflow: %p, %d\n", block, errno);
  printf("dallocx: %s\n", dlsym(RTLD_DEFAULT, "dallocx") != nullptr ? "found" : "absent");
}

void print_stack_use() {
  static std::array<char, 64 << 10> stack;
  ucontext_t fiber;
  ucontext_t back;
  free(kept = malloc(1 << 20));
  stack.fill('u');
  getcontext(&fiber);
  fiber.uc_stack = {stack.data(), 0, stack.size()};
  fiber.uc_link = &back;
  makecontext(&fiber, on_fiber, 0);
  swapcontext(&back, &fiber);
  printf("%td\n", stack.end() - std::find_if(stack.begin(), stack.end(), [](char byte) { return byte != 'u'; }));
}

void wait_for_input() {
  require(write(STDOUT_FILENO, "ready\n", 6) == 6);
  char byte = 0;
  require(read(STDIN_FILENO, &byte, 1) >= 0);
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view mode = count > 1 ? arguments[1] : "";
  if (mode == "planted") {
    spike();
    leak();
    churn(200'000);
  } else if (mode == "family") {
    for (const auto site : {by_calloc, by_realloc, by_reallocarray, by_aligned_alloc, by_memalign, by_valloc, by_strdup,
                            by_new_array, by_new_nothrow, by_new_aligned, by_posix_memalign, by_failed_realloc,
                            cut_mapping, reserve_and_commit, grow_mapping, fail_to_grow, replace_by_file})
      site();
  } else if (mode == "threads") {
    std::array<std::thread, 8> threads;
    for (std::thread& thread : threads) thread = std::thread(pass_around);
    for (std::thread& thread : threads) thread.join();
  } else if (mode == "processes") {
    make_processes(arguments[0]);
  } else if (mode == "daemon") {
    become_daemon();
  } else if (mode == "after-exec") {
    hold_after_exec();
  } else if (mode == "killed") {
    leak();
    return raise(SIGKILL);
  } else if (mode == "observe") {
    print_observations();
  } else if (mode == "fiber") {
    print_stack_use();
  } else if (mode == "wait") {
    leak();
    wait_for_input();
    churn(500'000);
    require(write(STDOUT_FILENO, "done\n", 5) == 5);
  } else {
    return 2;
  }
}
