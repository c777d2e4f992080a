// A guessed frame stays one, or is told of, wherever its stack goes.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "cli/recorder.h"

namespace unspool::test {
namespace {

TEST(Guesses, SurviveConversionAndAreToldOfWhereAFormatHasNoMark) {
  Recorder recorder;
  const Finished recorded = run({"perf", "record", "-N", "-e", "cpu-clock:u", "-F", "500", "--call-graph", "dwarf",
                                 "-o", "in.data", program_path("guessed")},
                                recorder.launch());
  ASSERT_EQ(recorded.status, 0) << recorded;
  output_of({tool_path(), "convert", "in.data", "-o", "out.data"}, recorder.launch());
  EXPECT_EQ(output_of({"stat", "-c", "%a", "out.data"}, recorder.launch()), "600\n");
  const auto report = [&](const char* format, const char* file) {
    return run({tool_path(), "report", "--format", format, file}, recorder.launch());
  };
  const auto before = nlohmann::json::parse(report("json", "in.data").out);
  const auto after = nlohmann::json::parse(report("json", "out.data").out);
  ASSERT_GT(before.at("guessed"), 0);
  for (const char* figure : {"guessed", "derived", "complete"})
    EXPECT_EQ(after.at(figure), before.at(figure)) << figure;
  for (const char* format : {"folded", "speedscope"})
    EXPECT_THAT(report(format, "out.data").err, testing::HasSubstr("% of the samples have a frame that was guessed"));
}

}  // namespace
}  // namespace unspool::test
