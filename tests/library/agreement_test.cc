// Sound stacks: every way of walking them gives what glibc does, and the API keeps its word.

#include <gmock/gmock.h>
#include <ucontext.h>

#include <algorithm>
#include <climits>
#include <thread>
#include <unspool/unspool.hpp>

#include "library/walks.h"
#include "unwind/bytes/sanitizers.h"

namespace unspool::test {
namespace {

using testing::Each;

#ifdef EMULATED
constexpr unsigned slowness = 10;
#else
constexpr unsigned slowness = 1;
#endif

// A series of stacks as a program has them: most keep the outer frames of the one before.
void compare_on_random_stacks(uint64_t seed, unsigned rounds, unsigned deepest) {
  SCOPED_TRACE(seed);
  hop_menu menu = {};
  add_sound_hops(&menu);
  // glibc's unwinder cannot pass a qsort() without tables, and a sanitizer's compares twice, which doubles the route.
  if (!libc_has_tables || is_sanitized) {
    for (hop_function* const* hops : {lean_hops, framed_hops, load_hops(local_program("liblibrary_hops.so").c_str())}) {
      std::replace(menu.hops, menu.hops + menu.count, hops[hop_sorting], hops[hop_plain]);
    }
  }
  const auto below = [&](uint64_t limit) { return next_random(&seed) % limit; };
  Route route;
  for (unsigned round = 0; round < rounds / slowness && !testing::Test::HasFailure(); ++round) {
    const size_t dropped = below(8) == 0 ? below(route.size() + 1) : std::min<size_t>(below(5), route.size());
    route.resize(route.size() - dropped);
    const size_t added = round == 0 || below(8) == 0 ? below(deepest) : below(5);
    for (size_t i = 0; i < added && route.size() < deepest; ++i) {
      // Long runs of packed rules are what the fast paths live on.
      hop_function* const common = (below(2) == 0 ? lean_hops : framed_hops)[below(hop_realigned)];
      route.push_back({below(8) == 0 ? menu.hops[below(menu.count)] : common, next_random(&seed)});
    }
    if (!route.empty() && below(4) == 0) route[below(route.size())].call = menu.hops[below(menu.count)];
    Route followed = route;
    if (below(16) == 0) followed.insert(followed.begin() + below(route.size() + 1), {lean_hops[hop_huge]});
    at_end_of(followed, [&] { expect_same_as_glibc(below(2) == 0 ? 4096 : 1 + static_cast<int>(below(deepest))); });
  }
}

class Agreement : public testing::TestWithParam<unspool_caching> {
  void SetUp() override { unspool_set_caching(GetParam()); }
  void TearDown() override { unspool_set_caching(UNSPOOL_CACHE_ALL); }
};

TEST_P(Agreement, OnShallowStacks) {
  for (uint64_t seed = 0; seed < 20 / slowness; ++seed) compare_on_random_stacks(seed, 200, 40);
}

TEST_P(Agreement, OnStacksOfOverAThousandFrames) {
  for (uint64_t seed = 0; seed <= 3 / slowness; ++seed) compare_on_random_stacks(seed, 80, 1500);
  at_end_of(Route(3000, {hop_by_register}), [] { expect_same_as_glibc(); });
}

TEST_P(Agreement, InThreadsThatComeAndGo) {
  for (uint64_t generation = 0; generation < 3; ++generation) {
    std::vector<std::jthread> threads(4);
    for (uint64_t i = 0; i < 4; ++i) threads[i] = std::jthread(compare_on_random_stacks, 4 * generation + i, 150, 100);
  }
}

INSTANTIATE_TEST_SUITE_P(Caching, Agreement, testing::ValuesIn(caching_modes));

TEST(Api, GivesNothingForBadArguments) {
  void* pcs[2] = {};
  ucontext_t context;
  getcontext(&context);
  EXPECT_EQ(unspool_backtrace(nullptr, 8), 0);
  EXPECT_EQ(unspool_backtrace_from(&context, nullptr, 8), 0);
  EXPECT_EQ(unspool_backtrace_from(nullptr, pcs, 2), 0);
  for (const int max : {0, -1, INT_MIN}) {
    EXPECT_EQ(unspool_backtrace(pcs, max), 0);
    EXPECT_EQ(unspool_backtrace_from(&context, pcs, max), 0);
  }
  EXPECT_THAT(pcs, Each(nullptr));
  EXPECT_EQ(unspool_walk(nullptr, nullptr, nullptr), UNSPOOL_END_STOPPED);
  EXPECT_EQ(unspool_walk(&context, nullptr, nullptr), UNSPOOL_END_STOPPED);
}

TEST(Api, StartsAtTheContext) {
  ucontext_t context;
  getcontext(&context);
  const Walk walk = walk_from(&context);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(walk.frames[0].pc), registers_of(&context)[pc_index]);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(walk.frames[0].sp), registers_of(&context)[sp_index]);
  EXPECT_EQ(walk.frames[0].method, UNSPOOL_METHOD_CONTEXT);
  EXPECT_FALSE(walk.frames[0].interrupted);
  EXPECT_EQ(walk.frames[1].pc, __builtin_return_address(0));
  Pcs pcs(256);
  pcs.resize(unspool_backtrace_from(&context, pcs.data(), INT_MAX));
  EXPECT_EQ(pcs, walk.pcs());
}

TEST(Api, StopsWhenTheCallbackSaysSo) {
  at_end_of(Route(12, {lean_hops[hop_plain]}), [] {
    for (int wanted = 12; wanted > 0; --wanted) {
      int seen = 0;
      EXPECT_EQ(walk([&](const unspool_frame&) { return ++seen < wanted; }), UNSPOOL_END_STOPPED);
      EXPECT_EQ(seen, wanted);
    }
  });
}

// Deeper than there are workspaces in the pool.
void nest_walks(int levels, int& completed) {
  Pcs pcs;
  const unspool_end end = walk([&](const unspool_frame& frame) {
    pcs.push_back(frame.pc);
    if (pcs.size() == 2 && levels > 1) nest_walks(levels - 1, completed);
    return true;
  });
  if (end == UNSPOOL_END_COMPLETE && pcs[1] == __builtin_return_address(0)) ++completed;
}

TEST_P(Agreement, WhenWalksNest) {
  int completed = 0;
  nest_walks(200, completed);
  EXPECT_EQ(completed, 200);
}

TEST(Api, NamesMethodsAndEndings) {
  EXPECT_STREQ(unspool_method_name(UNSPOOL_METHOD_DWARF), "DWARF");
  EXPECT_STREQ(unspool_method_name(UNSPOOL_METHOD_FRAME_POINTER), "frame pointer");
  EXPECT_STREQ(unspool_method_name(static_cast<unspool_method>(6)), "unknown");
  EXPECT_STREQ(unspool_end_name(UNSPOOL_END_STOPPED), "stopped");
  EXPECT_STREQ(unspool_end_name(UNSPOOL_END_BAD_RETURN_ADDRESS), "bad return address");
}

}  // namespace
}  // namespace unspool::test
