// Windows of random stacks go through the agent's rows and store, and must come out as they went in.

#include "store/agent_file/local_store.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "harness/files.h"
#include "harness/process.h"
#include "profile/query/shares.h"
#include "store/fleet/keys.h"
#include "store/fleet/row_binary.h"
#include "store/fleet/totals.h"
#include "store/fleet/window_maker.h"
#include "support/failure.h"

namespace unspool::store {
namespace {

using Counts = std::map<std::string, uint64_t>;

std::string text_of(const profile::Profile& profile, const profile::Sample& sample) {
  std::string text = describe(sample.ending);
  for (profile::StackId id = sample.stack; id != profile::no_id; id = profile.stacks[id].callers) {
    const profile::Frame& frame = profile.frames[profile.stacks[id].frame];
    text += fmt::format(" {}+{}/{}/{}", profile.modules[frame.module].build_id, frame.offset,
                        int(profile.stacks[id].method), profile.stacks[id].is_late);
  }
  return text;
}

class Windows : public testing::Test {
 protected:
  Windows() {
    for (const char* id : {"aaaa", "bbbb"}) builder_.module({profile::ModuleKind::file, "/bin/same", id});
  }

  void add_window(bool starts_chapter, uint64_t most_bytes = UINT64_MAX, uint32_t frequency_hz = 99) {
    if (starts_chapter) maker_.forget_emitted_rows();
    Counts& counts = expected_.emplace_back();
    for (int i = 0; i < 300; ++i) {
      profile::Sample sample = {.ending = random_() % 9 == 0 ? Ending::depth_limit : Ending::complete,
                                .count = 1 + random_() % 3};
      for (uint64_t depth = random_() % 12; depth > 0; --depth) {
        const profile::FrameId frame = builder_.frame(random_() % 2, random_() % (depth * depth));
        sample.stack = builder_.stack(
            {sample.stack, frame, random_() % 9 == 0 ? Method::code : Method::dwarf, random_() % 9 == 0});
      }
      const std::string executable = i % 2 == 0 ? "even" : "odd";
      maker_.add(executable, "/", sample);
      counts[executable + text_of(builder_.profile(), sample)] += sample.count;
    }
    const auto time = static_cast<uint32_t>(expected_.size() - 1);
    const Rows rows = maker_.finish(builder_.profile(), {.time = time, .frequency_hz = frequency_hz, .lost = 2});
    LocalStore::Dropped dropped;
    store_.append(rows, starts_chapter, {most_bytes}, dropped);
    dropped_.windows += dropped.windows;
    dropped_.samples += dropped.samples;
  }

  Counts expected(size_t first, size_t end) const {
    Counts sum;
    for (size_t i = first; i < end; ++i) {
      for (const auto& [stack, count] : expected_[i]) sum[stack] += count;
    }
    return sum;
  }

  Counts stored(const Query& query) {
    const profile::Profile profile = make_profile(store_.add_up(query));
    Counts sum;
    for (const profile::Sample& sample : profile.samples)
      sum[profile.threads[sample.thread].name + text_of(profile, sample)] += sample.count;
    return sum;
  }

  static uint64_t total(const Counts& counts) {
    uint64_t sum = 0;
    for (const auto& [stack, count] : counts) sum += count;
    return sum;
  }

  test::TempFolder folder_;
  std::string path_ = folder_ / "agent.db";
  std::vector<std::string> warnings_;
  LocalStore::Claim claim_{path_};
  LocalStore store_{path_, Database::Access::write,
                    [this](const std::string& sentence) { warnings_.push_back(sentence); }};
  profile::Builder builder_;
  WindowMaker maker_;
  std::mt19937 random_{1};
  std::vector<Counts> expected_;
  LocalStore::Dropped dropped_;
};

TEST_F(Windows, AnyStretchOfThemAddsUpExactly) {
  for (int i = 0; i < 9; ++i) add_window(i % 4 == 0);
  for (const auto& [first, end] : {std::pair(0U, 9U), {2, 3}, {3, 6}, {8, 9}})
    EXPECT_EQ(stored({first, end}), expected(first, end));
  EXPECT_EQ(make_profile(store_.add_up({2, 5, {{"executable", {"odd"}}}})).run.lost, 6);
}

TEST_F(Windows, AFullStoreDropsTheOldestAndCountsWhatWasNotShipped) {
  constexpr uint64_t limit = 200'000;
  store_.set_destination("clickhouse", "a server");
  add_window(true);
  Rows shipped;
  store_.mark_shipped("clickhouse", store_.take_unshipped("clickhouse", shipped).value());
  EXPECT_FALSE(store_.take_unshipped("clickhouse", shipped));
  for (int i = 1; i < 40; ++i) add_window(i % 2 == 0, limit);

  ASSERT_GT(dropped_.windows, 10);
  const size_t first_kept = dropped_.windows + 1;
  EXPECT_EQ(dropped_.samples, total(expected(1, first_kept)));
  EXPECT_EQ(stored({}), expected(first_kept, 40));
  const std::string size =
      test::output_of({"sqlite3", path_, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"});
  EXPECT_THAT(std::stoull(size), testing::AllOf(testing::Le(limit), testing::Gt(limit / 2)));

  Rows unshipped;
  store_.take_unshipped("clickhouse", unshipped);
  EXPECT_EQ(unshipped.samples.at(0).time, first_kept);
}

TEST_F(Windows, ASampleWeighsThePeriodOfItsOwnAgent) {
  add_window(true, UINT64_MAX, 100);
  add_window(false, UINT64_MAX, 25);
  EXPECT_EQ(stored({}), expected(0, 2));
  const profile::Profile both = make_profile(store_.add_up({}));
  EXPECT_EQ(profile::total_weight(both.samples),
            total(expected(0, 1)) * 10'000'000 + total(expected(1, 2)) * 40'000'000);
  EXPECT_EQ(both.run.main_event().frequency_hz, 0);
  EXPECT_EQ(make_profile(store_.add_up({1, 2})).run.main_event().frequency_hz, 25);
}

TEST_F(Windows, ARuntimesFramesKeepTheirFilesLinesAndInlinedCalls) {
  const profile::ModuleId java = builder_.module({profile::ModuleKind::anonymous, profile::java_path});
  const std::vector<FrameRow> frames = {
      {0, 1, final, {"run"}, {""}, {"A.java"}, {3}, {0}, {"A.java"}, {2}},
      {0, 2, final, {"run"}, {""}, {"B.java"}, {3}, {0}, {"B.java"}, {2}},
      {0, 3, final, {"run", "get"}, {"", ""}, {"A.java", "C.java"}, {4, 9}, {0, 0}, {"A.java", "C.java"}, {2, 8}},
      {0, 4, final, {"run"}, {""}, {""}, {5}, {0}, {""}, {2}}};
  for (const FrameRow& row : frames)
    maker_.add("java", "/", {.stack = builder_.stack({profile::no_id, add_frame(row, java, builder_)})});
  store_.append(maker_.finish(builder_.profile(), {.frequency_hz = 99}), true, {UINT64_MAX}, dropped_);
  EXPECT_THAT(store_.unfinished_modules(), testing::IsEmpty());

  const profile::Profile read = make_profile(store_.add_up({}));
  ASSERT_EQ(read.frames.size(), frames.size());
  for (const profile::Frame& frame : read.frames) {
    EXPECT_EQ(frame.kind, profile::FrameKind::java);
    EXPECT_EQ(encode(std::vector{row_of(frame, read, 0, final)}), encode(std::vector{frames.at(frame.offset - 1)}));
  }
}

TEST_F(Windows, DamageAndANewerFormatAreNamed) {
  for (int i = 0; i < 3; ++i) add_window(true);
  const auto sql = [&](const std::string& text) { return test::output_of({"sqlite3", path_, text}); };
  std::string digits = sql("SELECT hex(samples) FROM windows WHERE id = 1");
  digits.pop_back();
  char& digit = digits[digits.size() / 2];
  digit = digit == '0' ? '1' : '0';
  sql("UPDATE windows SET samples = x'" + digits + "' WHERE id = 1; PRAGMA user_version = 3; PRAGMA wal_checkpoint");
  EXPECT_EQ(stored({}), expected(1, 3));
  EXPECT_THAT(warnings_, testing::ElementsAre(testing::StartsWith("Window 1 of")));
  EXPECT_THAT([&] { LocalStore::is_store(path_); },
              testing::ThrowsMessage<Failure>(testing::HasSubstr("format version 3")));
}

struct Sum {
  std::string executable;
  uint32_t frequency_hz = 0;
  uint64_t stack = 0;
  uint64_t count = 0;
};

profile::Profile profile_of_sums(const std::vector<Sum>& sums, Totals totals = {}) {
  for (const auto& [executable, frequency_hz, stack, count] : sums)
    totals.counts.add({executable, frequency_hz}, 0, {stack}, std::vector{count});
  return make_profile(std::move(totals));
}

TEST(Totals, ImpossibleCountsAndRatesAreRefused) {
  constexpr uint64_t large = uint64_t{1} << 47;  // at 19 Hz, between 2^62 and 2^63 microseconds
  EXPECT_EQ(profile_of_sums({{"a", 19, 1, large}}).samples.at(0).count, large);
  EXPECT_THROW(profile_of_sums({{"a", 19, 1, UINT64_MAX}}), Failure);
  EXPECT_THROW(profile_of_sums({{"a", 19, 1, large}, {"a", 19, 2, large}}), Failure);
  EXPECT_THROW(profile_of_sums({{"a", 1, 1, large}}), Failure);
  EXPECT_THROW(profile_of_sums({{"a", 0, 1, 1}}), Failure);
  EXPECT_THROW(profile_of_sums({{"a", UINT32_MAX, 1, 1}}), Failure);
}

TEST(Totals, AWeekOfALargeFleetKeepsItsShares) {
  constexpr uint64_t seconds = uint64_t{3000} * 16 * 7 * 86'400;
  const profile::Profile week = profile_of_sums({{"a", 100, 1, 100 * seconds}, {"a", 25, 2, 25 * seconds}});
  for (const profile::Sample& sample : week.samples) EXPECT_EQ(sample.weight, seconds * 1'000'000);
  EXPECT_EQ(week.samples.size(), 2);
  EXPECT_NE(week.run.main_event().unit, profile::Unit::nanoseconds);
  EXPECT_THAT(week.run.notes, testing::ElementsAre(testing::HasSubstr("microseconds")));
}

TEST(Totals, AProgramThatIsKnownByItsBuildAloneHasTheNameThatItRanUnder) {
  const auto profile_of = [](const std::vector<Sum>& sums) {
    constexpr uint64_t build = key_of("ab");
    Totals totals = {.modules = {{build, 0, "/bin/copy", "ab"}, {2, 0, "/lib/libc.so.6"}}};
    totals.stacks.add(pack({.key = 7, .modules = {build, 2}, .offsets = {0, 0}, .methods = {0, 0}}));
    totals.stacks.add(pack({.key = 8, .modules = {2, build}, .offsets = {0, 0}, .methods = {0, 0}}));
    return profile_of_sums(sums, std::move(totals));
  };
  const profile::Profile one = profile_of({{"shop", 99, 7, 1}, {"shop", 99, 8, 1}});
  EXPECT_EQ(one.modules[0].path, "shop");
  EXPECT_EQ(one.modules[1].path, "/lib/libc.so.6");
  EXPECT_EQ(profile_of({{"copy", 99, 7, 1}}).modules[0].path, "/bin/copy");
  EXPECT_THAT(profile_of({{"shop", 99, 7, 1}, {"cart", 99, 7, 1}}).run.notes,
              testing::ElementsAre("The programs cart, shop are one build, whose module is called cart."));
}

TEST(Totals, TwoKeysOfOneBuildAndNameAreOneModuleWithTheBetterNames) {
  Totals totals = {.frames = {{1, 9, final, {"work"}, {""}, {""}, {0}, {0}, {""}, {0}}, {2, 9}},
                   .modules = {{1, 0, "/old/app", "ab"}, {2, 0, "/new/app", "ab"}}};
  for (const uint64_t key : {1, 2})
    totals.stacks.add(pack({.key = key, .modules = {key}, .offsets = {9}, .methods = {0}}));
  const profile::Profile both = profile_of_sums({{"app", 99, 1, 1}, {"app", 99, 2, 1}}, std::move(totals));
  ASSERT_EQ(both.frames.size(), 1);
  EXPECT_EQ(both.functions.at(both.frames[0].function).name, "work");
  EXPECT_THAT(both.stacks, testing::Each(testing::Field(&profile::Stack::frame, 0)));
}

TEST(StackTree, RefusesAMalformedStack) {
  const PackedStack good = pack({.modules = {1, 1}, .offsets = {300, 400}, .methods = {0, 0}});
  const std::string unknown_module("\0\5\0", 3);
  for (const std::string& frames :
       {good.frames.substr(0, good.frames.size() - 1), good.frames + unknown_module, "\x7f" + good.frames.substr(1)}) {
    StackTree tree;
    tree.add(good);
    EXPECT_THROW(tree.add({.key = 1, .frames = frames}), Failure);
  }
}

// Stores hold these.
TEST(Keys, NeverChange) { EXPECT_EQ(key_of("unspool"), 0xc03d97d5b935df59U); }

}  // namespace
}  // namespace unspool::store
