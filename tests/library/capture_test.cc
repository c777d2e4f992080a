// Where a walk starts, and what it says of a buffer that is too small.

#include <gmock/gmock.h>
#include <ucontext.h>

#include "library/walks.h"

namespace unspool::test {
namespace {

#ifdef __riscv
constexpr int frame_record_below_fp = 2;
#else
constexpr int frame_record_below_fp = 0;
#endif

struct Capture {
  Pcs pcs;
  unspool_end end;
};

Capture capture(const unspool_start& start, int max = 256) {
  Capture result = {Pcs(max + 1), UNSPOOL_END_STOPPED};
  const int count = unspool_capture(&start, result.pcs.data(), max, &result.end);
  EXPECT_EQ(result.pcs[max], nullptr);
  result.pcs.resize(count);
  return result;
}

Route long_route() {
  Route route(20, {hop_of_32_bytes});
  route.insert(route.begin() + 5, {{framed_hops[hop_alloca], 100}, {hop_by_register}, {lean_hops[hop_saving]}});
  return route;
}

TEST(Capture, SkipsFramesAndSaysWhenItsBufferIsFull) {
  at_end_of(long_route(), [] {
    ucontext_t context;
    getcontext(&context);
    const Pcs whole = walk_from(&context).pcs();
    const int depth = static_cast<int>(whole.size());
    for (const int skip : {0, 1, 2, 9, depth - 1, depth, depth + 5}) {
      const int rest = std::max(depth - skip, 0);
      for (int max = 1; max <= rest + 1; ++max) {
        const Capture found = capture({.skip = skip, .ucontext = &context}, max);
        ASSERT_EQ(found.pcs, Pcs(whole.end() - rest, whole.end() - rest + std::min(max, rest))) << skip << " " << max;
        ASSERT_EQ(found.end, max < rest ? UNSPOOL_END_BUFFER_FULL : UNSPOOL_END_COMPLETE) << skip << " " << max;
      }
    }
  });
}

TEST(Capture, StartsAtItsCallerByDefault) {
  at_end_of(long_route(), [] {
    const Pcs whole = walk_from().pcs();
    Pcs pcs(256);
    pcs.resize(unspool_capture(nullptr, pcs.data(), 256, nullptr));
    EXPECT_EQ(Pcs(pcs.begin() + 1, pcs.end()), Pcs(whole.begin() + 2, whole.end()));
    const unspool_start skipping = {.skip = 1};
    pcs.resize(unspool_capture(&skipping, pcs.data(), static_cast<int>(pcs.size()), nullptr));
    EXPECT_EQ(pcs, Pcs(whole.begin() + 2, whole.end()));
    unspool_end end = UNSPOOL_END_COMPLETE;
    EXPECT_EQ(unspool_capture(nullptr, nullptr, 8, &end), 0);
    EXPECT_STREQ(unspool_end_name(end), "buffer full");
  });
}

// Its caller has a frame pointer, and no other register but sp leads on from there.
[[gnu::noinline]] int capture_from_callers_registers(const hop* self) {
  const auto* const record = static_cast<void* const*>(__builtin_frame_address(0)) - frame_record_below_fp;
  const unspool_start start = {.pc = __builtin_return_address(0), .sp = __builtin_dwarf_cfa(), .fp = record[0]};
  *reinterpret_cast<std::pair<Capture, Walk>*>(self->argument) = {capture(start), walk_from()};
  return 0;
}

TEST(Capture, StartsAtGivenRegisters) {
  std::pair<Capture, Walk> result;
  const hop route[] = {{lean_hops[hop_saving]},
                       {framed_hops[hop_alloca], 300},
                       {capture_from_callers_registers, reinterpret_cast<uintptr_t>(&result)}};
  follow(route);
  const Pcs whole = result.second.pcs();
  EXPECT_EQ(result.first.pcs, Pcs(whole.begin() + 2, whole.end()));
  EXPECT_EQ(result.first.end, UNSPOOL_END_COMPLETE);
}

[[gnu::noinline]] void* own_return_address() { return __builtin_return_address(0); }

TEST(Capture, SurvivesWildRegisters) {
  static const char data[64] = {};
  const std::initializer_list<const void*> values = {
      nullptr, data, &data[1], reinterpret_cast<void*>(-8), own_return_address(), __builtin_frame_address(0)};
  for (const void* pc : values) {
    for (const void* sp : values) {
      for (const void* fp : values) {
        const Capture found = capture({.interrupted = fp == data ? 1 : 0, .pc = pc, .sp = sp, .fp = fp});
        ASSERT_FALSE(found.pcs.empty());
        if (sp != nullptr && pc != reinterpret_cast<void*>(-8)) {
          EXPECT_EQ(found.pcs[0], pc);
        }
      }
    }
  }
}

TEST(SavedContext, StartsAtAReturnAddressAlsoInACopy) {
  ucontext_t context;
  getcontext(&context);
  const ucontext_t copy = context;
  for (const ucontext_t* saved : {static_cast<const ucontext_t*>(&context), &copy}) {
    const Walk walk = walk_from(saved);
    EXPECT_EQ(walk.frames.at(0).interrupted, 0);
    EXPECT_EQ(walk.frames.at(1).pc, __builtin_return_address(0));
  }
}

TEST(SavedContext, OfAFiberThatHasNotRunStartsAtItsEntry) {
  static char stack[16384];
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stack, 0, sizeof stack};
  void (*const body)() = [] { std::abort(); };
  makecontext(&context, body, 0);
  const Walk walk = walk_from(&context);
  EXPECT_EQ(walk.end, UNSPOOL_END_COMPLETE);
  // RISC-V starts a fiber in a function of libc's.
  if (walk.frames.at(0).pc == reinterpret_cast<void*>(body)) {
    EXPECT_EQ(walk.frames[0].interrupted, 1);
  }
}

}  // namespace
}  // namespace unspool::test
