// Code that tables do not describe, and code that comes and goes.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <thread>
#include <unspool/unspool.hpp>

#include "harness/files.h"
#include "library/walks.h"

namespace unspool::test {
namespace {

using testing::Contains;
using testing::Not;

#ifdef EMULATED
constexpr int race_rounds = 20;
#else
constexpr int race_rounds = 1000;
#endif

void expect_to_pass(hop_function* awkward, unspool_method method) {
  void* const root = __builtin_return_address(0);
  for (const unspool_caching caching : caching_modes) {
    unspool_set_caching(caching);
    at_end_of({{hop_of_32_bytes}, {awkward}, {lean_hops[hop_saving]}}, [&] {
      for (int round = 0; round < 3; ++round) {
        const Walk walk = walk_from();
        const size_t caller = walk.index_in(awkward, call_within) + 1;
        EXPECT_EQ(walk.index_in(hop_of_32_bytes, call_within), caller);
        EXPECT_EQ(walk.frames.at(caller).method, method);
        EXPECT_THAT(walk.pcs(), Contains(root));
        EXPECT_EQ(walk.end, UNSPOOL_END_COMPLETE);
      }
    });
  }
  unspool_set_caching(UNSPOOL_CACHE_ALL);
}

TEST(Code, GeneratedIsPassedByItsFramePointer) { expect_to_pass(generate_hop(), UNSPOOL_METHOD_FRAME_POINTER); }

TEST(Code, GeneratedGivesWayToALibraryAtItsAddress) {
  const std::string path = local_program("libtwin_56_sha1.so");
  for (int round = 0; round < 3; ++round) {
    void* library = dlopen(path.c_str(), RTLD_NOW);
    auto* const twin = reinterpret_cast<hop_function*>(dlsym(library, "twin_hop"));
    at_end_of({{twin}}, expect_always_same_as_glibc);
    dlclose(library);
    hop_function* const generated = generate_hop_at(reinterpret_cast<void*>(twin));
    expect_to_pass(generated, UNSPOOL_METHOD_FRAME_POINTER);
    free_generated_hop(generated);
  }
}

TEST(Code, WithoutATableIsFollowed) { expect_to_pass(hop_without_table, UNSPOOL_METHOD_CODE); }
TEST(Code, WithAWrongTableIsFollowed) { expect_to_pass(hop_with_wrong_table, UNSPOOL_METHOD_CODE); }

TEST(Code, WithoutASearchTableHasItsTablesFound) {
  expect_to_pass(load_hops(local_program("libbare_hops.so").c_str())[hop_plain], UNSPOOL_METHOD_DWARF);
  expect_to_pass(unindexed_hops[hop_plain], UNSPOOL_METHOD_DWARF);
}

TEST(Code, WithSframeAloneIsPassedByIt) {
  if (!has_sframe) GTEST_SKIP() << "SFrame is not defined for this architecture";
  expect_to_pass(load_hops(local_program("libsframe_hops.so").c_str())[hop_plain], UNSPOOL_METHOD_SFRAME);
}

TEST(Code, WithAnEndlessTableEndsWhereMemoryDoes) {
  at_end_of({{hop_with_endless_table}}, [] {
    int frames = 0;
    EXPECT_EQ(walk([&](const unspool_frame&) { return ++frames < 1'000'000; }), UNSPOOL_END_STACK_UNREADABLE);
  });
}

// The larger twin's frame is the smaller one's and its caller's in one, and holds the return address that lay between
// them. So under the old rule the new stack would look sound, and exactly like the one that is predicted.
void alternate_twins(const std::string& small_id, const std::string& large_id) {
  const TempFolder folder;
  const std::string path = folder / "twin.so";
  Walk small;
  for (int round = 0; round < 12; ++round) {
    const bool is_large = round % 2 != 0;
    std::filesystem::remove(path);
    folder.copy(local_program(is_large ? "libtwin_56_" + large_id + ".so" : "libtwin_24_" + small_id + ".so"),
                "twin.so");
    void* library = dlopen(path.c_str(), RTLD_NOW);
    ASSERT_NE(library, nullptr);
    auto* const twin = reinterpret_cast<hop_function*>(dlsym(library, "twin_hop"));
    Route route = {{hop_of_32_bytes}, {twin}};
    if (is_large)
      route = {{twin, reinterpret_cast<uintptr_t>(small.frames[small.index_in(hop_of_32_bytes, call_within)].pc)}};
    at_end_of(route, [&] {
      // In the later rounds the new rule is cached first, as by another thread, while the old stack is still
      // predicted.
      unspool_set_caching(round < 4 ? UNSPOOL_CACHE_ALL : UNSPOOL_CACHE_RULES);
      expect_same_as_glibc();
      unspool_set_caching(UNSPOOL_CACHE_ALL);
      for (int repeat = 0; repeat < 8; ++repeat) expect_same_as_glibc();
      const Walk walk = walk_from();
      if (!is_large) small = walk;
      EXPECT_EQ(walk.frames[walk.index_in(twin)].sp, small.frames[small.index_in(twin)].sp);
    });
    dlclose(library);
  }
}

TEST(Reloading, NeverGivesTheOldRuleWithBuildIds) { alternate_twins("sha1", "sha1"); }
TEST(Reloading, NeverGivesTheOldRuleWithoutBuildIds) { alternate_twins("none", "none"); }
TEST(Reloading, NeverGivesTheOldRuleIfOnlyOneHasABuildId) { alternate_twins("sha1", "none"); }

// Each thread keeps loading one twin or the other, so they take each other's address while the rest walk.
TEST(Reloading, NeverGivesAWrongFrameWhileThreadsRace) {
  hop_menu menu = {};
  add_sound_hops(&menu);
  const auto race = [&](uint64_t random) {
    for (int round = 0; round < race_rounds && !HasFatalFailure(); ++round) {
      const std::string name = std::string(next_random(&random) % 2 == 0 ? "libtwin_24_" : "libtwin_56_") +
                               (next_random(&random) % 2 == 0 ? "sha1.so" : "none.so");
      void* library = dlopen(local_program(name).c_str(), RTLD_NOW);
      ASSERT_NE(library, nullptr);
      // Few kinds of frame and equal depths, so that the threads write the same lines. The decoy is a return address.
      const hop twin = {reinterpret_cast<hop_function*>(dlsym(library, "twin_hop")),
                        reinterpret_cast<uintptr_t>(__builtin_return_address(0))};
      for (int repeat = 0; repeat < 4; ++repeat) {
        Route route(12, twin);
        for (hop& other : route) {
          if (next_random(&random) % 2 == 0) other = {menu.hops[next_random(&random) % 3]};
        }
        at_end_of(route, [] { expect_same_as_glibc(64); });
      }
      dlclose(library);
    }
  };
  std::vector<std::jthread> threads;
  for (uint64_t seed = 1; seed <= 4; ++seed) threads.emplace_back(race, seed << 32);
}

TEST(Reloading, ForgetsALibraryThatIsGone) {
  void* library = dlopen(local_program("libtwin_24_sha1.so").c_str(), RTLD_NOW);
  auto* const twin = reinterpret_cast<hop_function*>(dlsym(library, "twin_hop"));
  void* stale = nullptr;
  at_end_of({{twin}}, [&] {
    const Walk walk = walk_from();
    stale = walk.frames[walk.index_in(twin)].pc;
  });
  dlclose(library);
  at_end_of({{hop_of_32_bytes}}, [&] {
    const Walk sound = walk_from();
    void** const return_slot =
        static_cast<void**>(sound.frames[sound.index_in(hop_of_32_bytes, call_within) + 1].sp) - 1;
    std::swap(*return_slot, stale);
    const Walk damaged = walk_from();
    std::swap(*return_slot, stale);
    EXPECT_THAT(damaged.pcs(), Not(Contains(stale)));
    EXPECT_EQ(damaged.end, UNSPOOL_END_BAD_RETURN_ADDRESS);
  });
}

}  // namespace
}  // namespace unspool::test
