#include "profile/query/filter.h"

#include <gmock/gmock.h>

#include "profile/example.h"
#include "profile/query/calls.h"
#include "support/failure.h"

namespace unspool::profile {
namespace {

using testing::HasSubstr;

class Filters : public testing::Test, protected test::Example {
 protected:
  // The paths that a filter leaves, or its complaint.
  std::string filtered(const Filter& filter, uint64_t Sample::* amount = &Sample::count) {
    Profile copy = shown();
    try {
      check_filter(filter);
      apply_filter(copy, filter, "x.db");
    } catch (const Failure& failure) {
      return failure.what();
    }
    return test::list_paths(copy, amount);
  }
};

TEST_F(Filters, KeepWhatTheyNameOrSayWhyNothingIsLeft) {
  add(1, "worker", {"loop"});
  add(2, "io", {"loop", "read"});
  add_with_lines(4, {{{"main", 11}, {"hash", 12}}}, 1000);
  EXPECT_EQ(filtered({.thread = "2"}), "io;loop;read 2\n");
  EXPECT_EQ(filtered({.pids = {1}, .thread = "^wor"}), "worker;loop 1\n");
  EXPECT_EQ(filtered({.from_ns = 1000}), "app;main 4\n");
  EXPECT_EQ(filtered({.to_ns = 1000, .exclude = "read"}), "worker;loop 1\n");
  EXPECT_EQ(filtered({.match = "^hash$|^read$"}), "app;main 4\nio;loop;read 2\n");
  EXPECT_EQ(filtered({.pids = {7}}), "--pid 7 leaves none of the samples of 'x.db': their processes are 1 (worker)");
  EXPECT_THAT(filtered({.thread = "io", .match = "hash"}), HasSubstr("that pass --thread 'io': no stack has"));
  EXPECT_THAT(filtered({.off_cpu = true}), HasSubstr("record --off-cpu"));
  EXPECT_THAT(filtered({.from_ns = 5, .to_ns = 5}), HasSubstr("later than"));
}

TEST_F(Filters, ATimeRangeTakesItsPartOfAWait) {
  add(1, "app", {"main"});
  add_wait(900, {"main"});
  const Filter range = {.from_ns = 200'000'000, .to_ns = 450'000'000};
  EXPECT_EQ(filtered(range), "app;main;[off-cpu] 250\n");
  EXPECT_EQ(filtered(range, &Sample::weight), "app;main;[off-cpu] 250000000\n");
  EXPECT_EQ(filtered({.from_ns = 800'000'000, .off_cpu = true}), "app;main;[off-cpu] 100\n");
  EXPECT_EQ(filtered({.on_cpu = true}), "app;main 1\n");
}

TEST_F(Filters, TheNoteGivesTheShareOfTheWeight) {
  add_unequal_weights();
  apply_filter(profile(), {.match = "heavy"}, "x.db");
  EXPECT_EQ(profile().run.notes.at(0), "Filtered by --match 'heavy': 1 of 10 samples (90.0% by weight) are left.");
}

TEST_F(Filters, ATraceGetsTheFiguresOfTheCallsThatAreLeft) {
  add_calls({"main", "slow", "work"}, {9000, 8000});
  add_calls({"main", "quick", "work"}, {100, 300, 200});
  apply_filter(profile(), {.match = "quick"}, "x.db");
  const TracedFunction work = profile().run.trace.value_or(Trace()).functions.at(0);
  EXPECT_EQ(work.calls, 3);
  EXPECT_EQ(work.total_ns, 600);
  EXPECT_EQ(find_percentiles(profile()).at(0).p50_ns, 200);
  const profile::Call slowest = find_slowest_calls(profile(), 1).at(0);
  EXPECT_EQ(slowest.duration_ns, 300);
  EXPECT_EQ(profile().threads[slowest.sample->thread].tid, 4);
}

TEST_F(Filters, HostileNamesStayText) {
  add(1, test::hostile_name, {"f"});
  EXPECT_THAT(filtered({.thread = "\033"}), HasSubstr(test::hostile_name_as_text));
  EXPECT_EQ(filtered({.thread = "\033"}).find_first_of("\033\xff\n"), std::string::npos);
}

}  // namespace
}  // namespace unspool::profile
