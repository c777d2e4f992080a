#include "profile/query/events.h"

#include <gmock/gmock.h>

#include "profile/example.h"
#include "support/failure.h"

namespace unspool::profile {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::ThrowsMessage;

class Events : public testing::Test, protected test::Example {
 protected:
  void add_event(const std::string& name, uint64_t weight) {
    use_event({.name = name, .period = 0});
    add_weighing(weight, {name.c_str()});
  }

  std::string weights(const std::string& event = "") { return test::list_paths(shown(event), &Sample::weight); }
};

TEST_F(Events, AreNeverAddedAndTheOthersAreNamed) {
  add_event("cycles", 5000);
  add_event("page-faults", 3);
  add_event("page-faults", 4);
  EXPECT_EQ(weights(), "app;cycles 5000\n");
  EXPECT_THAT(note_on_other_events(shown().run),
              testing::Optional(std::string("Only cycles is shown. --event picks another event: page-faults (2).")));
  EXPECT_EQ(weights("page-faults"), "app;page-faults 7\n");

  const Profile faults = shown("page-faults");
  EXPECT_THAT(faults.run.notes, IsEmpty());
  EXPECT_EQ(faults.run.events.at(faults.samples.at(0).event).name, "page-faults");
  EXPECT_THAT(faults.run.recorded, ElementsAre(FieldsAre(testing::_, 1, 5000), FieldsAre(testing::_, 2, 7)));
}

TEST_F(Events, TheDefaultIsTheFirstWithSamplesOrThatOfTheOtherProfile) {
  add_event("cycles", 5000);
  add_event("page-faults", 3);
  add_event("branches", 9);
  profile().samples.erase(profile().samples.begin());
  EXPECT_EQ(weights(), "app;page-faults 3\n");
  select_events(profile(), "", "x.db", "branches");
  EXPECT_EQ(test::list_paths(profile()), "app;branches 1\n");
}

TEST_F(Events, ANameNeedsNoPmuTermsOrModifiers) {
  add_event("cycles:ppp", 1);
  add_event("cpu_core/instructions,period=9/u", 2);
  add_event("page-faults/period=7/", 3);
  add_event("branches:u", 4);
  add_event("branches", 5);
  EXPECT_EQ(weights("cycles"), "app;cycles:ppp 1\n");
  EXPECT_EQ(weights("instructions"), "app;cpu_core/instructions,period=9/u 2\n");
  EXPECT_EQ(weights("page-faults"), "app;page-faults/period=7/ 3\n");
  EXPECT_EQ(weights("branches"), "app;branches 5\n");
  EXPECT_THROW(shown("page"), Failure);
}

TEST_F(Events, AnUnknownOrAmbiguousNameListsTheChoices) {
  add_event("cycles:u", 1);
  add_event("faults", 1);
  add_event("cycles:k", 2);
  EXPECT_THAT(
      [&] { shown("bogus"); },
      ThrowsMessage<Failure>("'x.db' has no event 'bogus'; its events are: cycles:u (1), faults (1), cycles:k (1)"));
  EXPECT_THAT([&] { shown("cycles"); },
              ThrowsMessage<Failure>(testing::EndsWith("cannot be added up; give one of: cycles:u (1), cycles:k (1)")));
  profile().samples.erase(profile().samples.begin());
  EXPECT_EQ(weights("cycles"), "app;cycles:k 2\n");
}

TEST_F(Events, WaitsComeWithCpuTimeAloneAndEndInTheirName) {
  add(2, "app", {"main"});
  add_wait(5, {"main"});
  add_wait(1, {});
  add_event("page-faults", 3);
  EXPECT_EQ(weights(), "app;[off-cpu] 1000000\napp;main 2000000\napp;main;[off-cpu] 5000000\n");
  EXPECT_EQ(weights("cpu-clock"), "app;main 2000000\n");
  EXPECT_EQ(weights("off-cpu"), "app;[off-cpu] 1000000\napp;main;[off-cpu] 5000000\n");
  EXPECT_EQ(weights("page-faults"), "app;page-faults 3\n");

  std::erase_if(profile().samples, [](const Sample& sample) { return sample.event != 1; });
  EXPECT_EQ(weights(), weights("off-cpu"));
}

TEST_F(Events, AStackThatBothRanAndWaitedStaysApart) {
  add(1, "app", {"main"});
  add_wait(5, {});
  profile().samples[1].stack = profile().samples[0].stack;
  EXPECT_EQ(test::list_paths(shown()), "app;main 1\napp;main;[off-cpu] 5\n");
}

}  // namespace
}  // namespace unspool::profile
