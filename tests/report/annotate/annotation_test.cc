// Weights and folding, on made-up code whose instructions are four bytes long.

#include "report/annotate/annotation.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "profile/builder.h"

namespace unspool::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class MadeUpCode : public testing::Test {
 protected:
  static constexpr uint64_t system_call = 8;

  MadeUpCode() {
    builder_.module({ModuleKind::file, "/bin/app", "aa"});
    builder_.module({ModuleKind::kernel, "[kernel]"});
  }

  FrameId frame(ModuleId module, uint64_t offset) {
    const FrameId id = builder_.frame(module, offset);
    builder_.profile().frames[id].function = builder_.function(module, module == 1 ? "read" : "work");
    return id;
  }

  void add(uint64_t weight, const std::vector<FrameId>& path) {
    StackId stack = no_id;
    for (const FrameId id : path) stack = builder_.stack({stack, id});
    builder_.add_sample({.stack = stack, .weight = weight});
  }

  std::vector<Annotation> annotations(FrameId in_function, AnnotationOptions options = {}) {
    options.list_code = [](const Profile&, ModuleId, std::span<const uint64_t>, const ListingLimits&) {
      ListedCode code = {{0, 4000, 0}, "work"};
      for (uint64_t offset = 0; offset < code.size; offset += 4)
        code.instructions.push_back({offset, "nop", no_id, offset == system_call});
      return Listing{{code}};
    };
    FrameNames names(builder_.profile());
    return annotate(builder_.profile(), names, std::vector{names.of_frame(in_function).front()}, options);
  }

  // Those that have a weight, as "POSITION SELF TOTAL".
  static std::vector<std::string> rows_of(const Annotation& annotation) {
    std::vector<std::string> rows;
    for (const AnnotatedRow& row : annotation.sections.at(0).rows) {
      if (row.tally.total > 0)
        rows.push_back(fmt::format("{}{} {} {}", row.position, row.label, row.tally.self, row.tally.total));
    }
    return rows;
  }

  Builder builder_;
};

TEST_F(MadeUpCode, ACallHasWhatIsUnderItOnceHoweverDeepTheRecursion) {
  const FrameId call = frame(0, 0x23);
  add(5, {call, call, call, frame(0, 0x30)});
  add(2, {call, frame(0, 0x20)});
  const Annotation annotation = annotations(call).at(0);
  EXPECT_THAT(rows_of(annotation), ElementsAre("20 2 7", "30 5 5"));
  EXPECT_EQ(annotation.tally.total, 7);
}

TEST_F(MadeUpCode, TimeInASystemCallCountsForThatInstruction) {
  const FrameId next = frame(0, system_call + 4);
  add(9, {next, frame(1, 0xffff0000)});
  add(1, {next});
  EXPECT_THAT(rows_of(annotations(next).at(0)), ElementsAre("8 0 9", "c 1 1"));

  const Annotation kernel = annotations(frame(1, 0xffff0000)).at(0);
  EXPECT_THAT(rows_of(kernel), ElementsAre("...000 9 9"));
  EXPECT_THAT(kernel.notes, ElementsAre(HasSubstr("kernel's code")));
}

TEST_F(MadeUpCode, AFoldKeepsTheWeightOfItsRows) {
  for (uint64_t offset = 0x100; offset < 0x128; offset += 4) add(1000, {frame(0, offset)});
  add(1, {frame(0, 0x803), frame(0, 0x903), frame(0, 0xa00)});
  const Annotation annotation = annotations(0).at(0);
  EXPECT_EQ(annotation.sections.at(0).rows.size(), 1 + 3 + 10 + 3 + 1);
  EXPECT_EQ(rows_of(annotation).back(), "923 instructions 1 1");
  EXPECT_EQ(annotations(0, {.folds = false}).at(0).sections.at(0).rows.size(), 1000);
  EXPECT_THAT(rows_of(annotations(0, {.most_hot_rows = 1}).at(0)), testing::Contains("932 instructions 6001 6001"));
}

TEST_F(MadeUpCode, TwoBuildsStayApart) {
  add(3, {frame(0, 0x20)});
  add(4, {frame(builder_.module({ModuleKind::file, "/old/app", "bb"}), 0x20)});
  add(5, {frame(builder_.module({ModuleKind::file, "/copy/app", "aa"}), 0x20)});
  const std::vector<Annotation> both = annotations(0);
  ASSERT_EQ(both.size(), 2);
  EXPECT_THAT(rows_of(both[0]), ElementsAre("20 8 8"));
  EXPECT_THAT(rows_of(both[1]), ElementsAre("20 4 4"));
  EXPECT_EQ(annotations(0, {.deadline_ns = 0}).size(), 1);
}

}  // namespace
}  // namespace unspool::report
