// Stacks other than the thread's own, and stacks that are not all there.

#include <alloca.h>
#include <gmock/gmock.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <utility>

#include "library/walks.h"

namespace unspool::test {
namespace {

using testing::Contains;

constexpr size_t page = 4096;
constexpr size_t stack_size = 64 * page;

#ifdef __aarch64__
constexpr bool resumes_inside_swapcontext = true;
#else
constexpr bool resumes_inside_swapcontext = false;
#endif

// Readable memory between two guard pages.
class Arena {
 public:
  explicit Arena(size_t size)
      : size_(size), base_(static_cast<char*>(mmap(nullptr, size + 2 * page, PROT_NONE, flags, -1, 0))) {
    renew(start(), size, PROT_READ | PROT_WRITE);
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { munmap(base_, size_ + 2 * page); }

  char* start() const { return base_ + page; }

  static void renew(char* start, size_t size, int protection) {
    ASSERT_EQ(mmap(start, size, protection, flags | MAP_FIXED, -1, 0), start);
  }

 private:
  static constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS;

  size_t size_;
  char* base_;
};

Route mixed_route() {
  return {{framed_hops[hop_alloca], 300}, {lean_hops[hop_saving]}, {hop_by_register}, {lean_hops[hop_plain]}};
}

// Runs `action` in a fiber, and returns that fiber as it is left suspended.
ucontext_t suspend_fiber(char* stack, const std::function<void()>& action) {
  static thread_local const std::function<void()>* current;
  ucontext_t caller;
  ucontext_t fiber;
  const std::function<void()> body = [&] {
    action();
    swapcontext(&fiber, &caller);
  };
  current = &body;
  getcontext(&fiber);
  fiber.uc_stack = {stack, 0, stack_size};
  fiber.uc_link = nullptr;
  makecontext(&fiber, [] { at_end_of(mixed_route(), *current); }, 0);
  swapcontext(&caller, &fiber);
  return fiber;
}

void use_alternate_stack(char* start) {
  const stack_t stack = {start, start != nullptr ? 0 : SS_DISABLE, stack_size};
  ASSERT_EQ(sigaltstack(&stack, nullptr), 0);
}

// Gives the stack at the fault that `action` must cause.
Walk walk_at_fault(const std::function<void()>& action) {
  static sigjmp_buf recovery;
  static unspool_frame frames[16384];
  static size_t count;
  static unspool_end end;
  const Arena arena(stack_size);
  use_alternate_stack(arena.start());
  struct sigaction handler = {};
  handler.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
  handler.sa_sigaction = [](int, siginfo_t*, void*) {
    const unspool_callback keep = [](const unspool_frame* frame, void*) {
      if (count > 0 || frame->interrupted != 0) frames[count++] = *frame;
      return count == std::size(frames) ? 1 : 0;
    };
    end = unspool_walk(nullptr, keep, nullptr);
    siglongjmp(recovery, 1);
  };
  sigaction(SIGSEGV, &handler, nullptr);
  count = 0;
  if (sigsetjmp(recovery, 1) == 0) action();
  use_alternate_stack(nullptr);
  return {{frames, frames + count}, end};
}

void run_on_stack(char* stack, std::function<void()> action) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, stack_size);
  pthread_t thread;
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &action), 0);
  pthread_join(thread, nullptr);
}

TEST(AlternateStack, LeadsBackToTheThreadsOwnFromAboveAndBelow) {
  const Arena arena(3 * stack_size);
  run_on_stack(arena.start() + stack_size, [&] {
    for (char* start : {arena.start(), arena.start() + 2 * stack_size}) {
      use_alternate_stack(start);
      at_end_of({{hop_by_register}, {hop_signal}, {framed_hops[hop_alloca]}, {hop_signal}}, [&] {
        EXPECT_LT(static_cast<size_t>(static_cast<char*>(__builtin_frame_address(0)) - start), stack_size);
        expect_always_same_as_glibc();
      });
    }
  });
}

TEST(Fault, OfAStackThatOverflowed) {
  const Arena arena(stack_size);
  const Route endless(stack_size / 32, {hop_of_32_bytes});
  run_on_stack(arena.start(), [&] {
    const Walk walk = walk_at_fault([&] { follow(endless.data()); });
    EXPECT_EQ(walk.end, UNSPOOL_END_COMPLETE);
    ASSERT_GT(walk.frames.size(), stack_size / 32 * 9 / 10);
    EXPECT_LT(walk.frames[0].sp, arena.start() + 32);
    EXPECT_THAT(walk.pcs(), Contains(__builtin_return_address(0)));
  });
}

TEST(Fault, OfACallThroughANullOrWildPointer) {
  static char data[64];
  for (void* target : std::initializer_list<void*>{nullptr, data, reinterpret_cast<void*>(0x123456789000)}) {
    const hop route[] = {{hop_by_register}, {hop_of_32_bytes}, {reinterpret_cast<hop_function*>(target)}};
    const Walk walk = walk_at_fault([&] { follow(route); });
    EXPECT_EQ(walk.end, UNSPOOL_END_COMPLETE);
    EXPECT_EQ(walk.frames.at(0).pc, target);
    EXPECT_EQ(walk.index_in(hop_of_32_bytes, call_within), 1U);
    EXPECT_EQ(walk.frames[1].method, UNSPOOL_METHOD_CODE);
    EXPECT_THAT(walk.pcs(), Contains(__builtin_return_address(0)));
  }
}

TEST(Fiber, EndsAtItsOwnStartWhetherRunningOrSuspended) {
  const Arena arena(stack_size);
  Walk running;
  const ucontext_t fiber = suspend_fiber(arena.start(), [&] {
    expect_always_same_as_glibc();
    running = walk_from();
  });
  const Walk suspended = walk_from(&fiber);
  EXPECT_EQ(suspended.end, UNSPOOL_END_COMPLETE);
  EXPECT_EQ(suspended.frames[suspended.index_in(hop_by_register)].sp,
            running.frames[running.index_in(hop_by_register)].sp);
  EXPECT_EQ(suspended.frames[0].interrupted, resumes_inside_swapcontext ? 1 : 0);
  EXPECT_EQ(suspended.frames.back().pc, running.frames.back().pc);
}

void expect_to_notice_the_loss_of(char* stack) {
  const ucontext_t fiber = suspend_fiber(stack, expect_always_same_as_glibc);
  const Pcs whole = walk_from(&fiber).pcs();
  ASSERT_EQ(walk_from(&fiber).end, UNSPOOL_END_COMPLETE);

  Arena::renew(stack, stack_size, PROT_READ | PROT_WRITE);
  EXPECT_EQ(walk_from(&fiber).end, UNSPOOL_END_BAD_RETURN_ADDRESS);
  Arena::renew(stack, stack_size, PROT_NONE);
  EXPECT_EQ(walk_from(&fiber).end, UNSPOOL_END_STACK_UNREADABLE);
  munmap(stack, stack_size);
  const Walk freed = walk_from(&fiber);
  EXPECT_EQ(freed.end, UNSPOOL_END_STACK_UNREADABLE);
  // With a link register, the context itself may name a caller.
  EXPECT_THAT(freed.pcs(), testing::AnyOf(Pcs{whole[0]}, Pcs(whole.begin(), whole.begin() + 1 + has_link_register)));

  Arena::renew(stack, stack_size, PROT_READ | PROT_WRITE);
  suspend_fiber(stack, expect_always_same_as_glibc);
}

TEST(Fiber, MayBeFreedAndRemapped) {
  const Arena arena(stack_size);
  expect_to_notice_the_loss_of(arena.start());
}

TEST(Fiber, ThatWasDeclaredIsWalkedAlikeUntilItIsForgotten) {
  const Arena arena(stack_size);
  char* const with_guard = arena.start() - page;
  ASSERT_EQ(unspool_declare_stack(with_guard, stack_size + page), 0);
  const ucontext_t fiber = suspend_fiber(arena.start(), expect_always_same_as_glibc);
  const Walk declared = walk_from(&fiber);
  EXPECT_EQ(declared.end, UNSPOOL_END_COMPLETE);

  // As after an overflow.
  const unspool_start in_guard = {.pc = declared.frames.at(1).pc, .sp = with_guard + 16, .fp = with_guard + 32};
  void* pcs[8];
  unspool_end end = UNSPOOL_END_COMPLETE;
  EXPECT_EQ(unspool_capture(&in_guard, pcs, 8, &end), 1);
  EXPECT_EQ(end, UNSPOOL_END_STACK_UNREADABLE);

  unspool_forget_stack(with_guard);
  EXPECT_EQ(walk_from(&fiber).pcs(), declared.pcs());
  expect_to_notice_the_loss_of(arena.start());
}

TEST(Fiber, IsForgottenByItsOwnStartWhereDeclaredStacksOverlap) {
  const Arena arena(3 * stack_size);
  char* const inner = arena.start() + stack_size;
  for (const bool inner_first : {true, false}) {
    ASSERT_EQ(unspool_declare_stack(inner, stack_size), 0);
    ASSERT_EQ(unspool_declare_stack(arena.start(), 3 * stack_size), 0);
    unspool_forget_stack(inner_first ? inner : arena.start());
    unspool_forget_stack(inner_first ? arena.start() : inner);
    expect_to_notice_the_loss_of(inner);
  }
}

TEST(Fiber, IsNotDeclaredWhereThereIsNoStack) {
  const Arena arena(stack_size);
  EXPECT_EQ(unspool_declare_stack(nullptr, stack_size), EINVAL);
  EXPECT_EQ(unspool_declare_stack(arena.start(), 0), EINVAL);
  EXPECT_EQ(unspool_declare_stack(arena.start(), SIZE_MAX), EINVAL);
  EXPECT_EQ(unspool_declare_stack(arena.start(), stack_size + 1), EFAULT);
  unspool_forget_stack(arena.start());
  expect_to_notice_the_loss_of(arena.start());
}

TEST(Fiber, IsNotTakenForPartOfTheThreadStackThatItTouches) {
  const Arena arena(2 * stack_size);
  run_on_stack(arena.start() + stack_size, [&] { expect_to_notice_the_loss_of(arena.start()); });
}

// Calls `action` from a frame that holds a page that cannot be read.
[[gnu::noinline]] void below_guard_page(size_t padding, const std::function<void()>& action) {
  const auto room = reinterpret_cast<uintptr_t>(alloca(2 * page + padding));
  void* const guard = reinterpret_cast<void*>((room + page - 1) / page * page);
  action();  // so that the library knows the page as readable
  ASSERT_EQ(mprotect(guard, page, PROT_NONE), 0);
  action();
  mprotect(guard, page, PROT_READ | PROT_WRITE);
}

TEST(GuardPage, InsideAFrameIsNeverRead) {
  for (size_t padding = 0; padding < page; padding += 64) {
    below_guard_page(padding, [] { at_end_of(Route(40, {hop_of_32_bytes}), [] { expect_same_as_glibc(); }); });
  }
}

TEST(GuardPage, EndsAWalkWithTheFramesBelowIt) {
  const Arena arena(stack_size);
  Walk outer;
  ucontext_t context;
  suspend_fiber(arena.start(), [&] {
    at_end_of(Route(1000, {hop_of_32_bytes}), [&] {
      getcontext(&context);
      outer = walk_from(&context);
      char* const guard = arena.start() + stack_size - 3 * page;
      mprotect(guard, page, PROT_NONE);
      const Walk cut = walk_from(&context);
      mprotect(guard, page, PROT_READ | PROT_WRITE);
      EXPECT_EQ(cut.end, UNSPOOL_END_STACK_UNREADABLE);
      std::erase_if(outer.frames, [&](const unspool_frame& frame) { return frame.sp > guard; });
      EXPECT_EQ(cut.pcs(), outer.pcs());
    });
  });
  EXPECT_GT(outer.frames.size(), 500U);
}

TEST(DamagedStack, EndsWithAReasonAndTheFramesSoFar) {
  at_end_of({{framed_hops[hop_plain]}, {hop_of_32_bytes}}, [] {
    ucontext_t context;
    getcontext(&context);
    Walk sound = walk_from(&context);
    const size_t kept = sound.index_in(hop_of_32_bytes, call_within) + 1;
    void** const return_slot = static_cast<void**>(sound.frames[kept].sp) - 1;
    void* const return_address = std::exchange(*return_slot, &context);
    const Walk damaged = walk_from(&context);
    *return_slot = return_address;
    sound.frames.resize(kept);
    EXPECT_EQ(damaged.pcs(), sound.pcs());
    EXPECT_EQ(damaged.end, UNSPOOL_END_BAD_RETURN_ADDRESS);
  });
}

}  // namespace
}  // namespace unspool::test
