#include "profile/builder.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace unspool::profile {
namespace {

TEST(Builder, AppendsEveryModule) {
  Builder builder;
  EXPECT_EQ(builder.module({.path = "/bin/sh"}), 0U);
  EXPECT_EQ(builder.module({.path = "/bin/sh"}), 1U);
}

TEST(Builder, GivesEachStackOneRowInAnyOrderOfCalls) {
  std::mt19937 random(1);  // NOLINT: the test is to repeat
  std::map<std::pair<StackId, FrameId>, StackId> known;
  Builder builder;
  for (int round = 0; round < 4000; ++round) {
    if (round % 1000 == 999) builder = Builder(std::move(builder.profile()));
    StackId stack = no_id;
    for (auto depth = random() % 12; depth > 0; --depth) {
      const auto frame = static_cast<FrameId>(random() % 4);
      const StackId expected = known.try_emplace({stack, frame}, known.size()).first->second;
      ASSERT_EQ(stack = builder.stack({stack, frame}), expected);
    }
  }
}

TEST(Builder, TellsRowsApartByEveryField) {
  Builder builder;
  for (const char* path : {"/bin/a", "/bin/b"}) builder.module({.path = path});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(builder.function(0, "f"), 0U);
    EXPECT_EQ(builder.function(1, "f"), 1U);
    EXPECT_EQ(builder.function(0, "g"), 2U);
    EXPECT_EQ(builder.frame(0, uint64_t{1} << 40), 0U);
    EXPECT_EQ(builder.frame(1, 0), 1U);
    EXPECT_EQ(builder.frame(0, 0), 2U);
    EXPECT_EQ(builder.frame(0, 0, 1), 3U);
    EXPECT_EQ(builder.stack({no_id, 0, Method::dwarf}), 0U);
    EXPECT_EQ(builder.stack({no_id, 0, Method::frame_pointer}), 1U);
    EXPECT_EQ(builder.stack({no_id, 1, Method::dwarf}), 2U);
    EXPECT_EQ(builder.stack({0, 0, Method::dwarf}), 3U);
    EXPECT_EQ(builder.stack({0, 0, Method::dwarf, true}), 4U);
    EXPECT_EQ(builder.thread({1, 2, "a"}), 0U);
    EXPECT_EQ(builder.thread({1, 2, "b"}), 1U);
    EXPECT_EQ(builder.thread({1, 3, "a"}), 2U);
    EXPECT_EQ(builder.thread({2, 2, "a"}), 3U);
    EXPECT_EQ(builder.thread({2, 2, "a", "/bin/a"}), 4U);
  }
}

TEST(Builder, KeepsIdsAndNamesAsItGrows) {
  constexpr uint32_t count = 50'000;
  Builder builder;
  builder.module({.path = "/bin/a"});
  builder.profile().frames.at(builder.frame(0, 0)).function = 7;
  for (int round = 0; round < 2; ++round) {
    for (uint32_t id = 0; id < count; ++id) {
      ASSERT_EQ(builder.frame(0, uint64_t{id} * 4096), id);
      ASSERT_EQ(builder.stack({id - 1, id % 7, Method::dwarf}), id);
    }
  }
  EXPECT_EQ(builder.profile().frames[0].function, 7U);
}

TEST(Builder, GivesAFrameTheKindOfItsModule) {
  Builder builder;
  const auto kind = [&](const Module& module) {
    const FrameId frame = builder.frame(builder.module(module), 0);
    return builder.profile().frames[frame].kind;
  };
  EXPECT_EQ(kind({ModuleKind::file, "[vdso]"}), FrameKind::native);
  EXPECT_EQ(kind({ModuleKind::kernel, "[kernel]"}), FrameKind::kernel);
  EXPECT_EQ(kind({ModuleKind::anonymous, "[jit]"}), FrameKind::generated);
  EXPECT_EQ(kind({ModuleKind::anonymous, "[unknown]"}), FrameKind::marker);
}

}  // namespace
}  // namespace unspool::profile
