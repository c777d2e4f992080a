// The files here were written by the first unspool with each format, of tests/symbols/programs. They are never changed.

#include <gmock/gmock.h>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Stored : public testing::TestWithParam<std::string> {
 protected:
  std::string tool(const std::string& name, std::vector<std::string> arguments) const {
    const TempFolder folder;
    arguments.insert(arguments.begin(), tool_path());
    arguments.push_back(folder.copy(source_path("tests/store/released/" + name + ".db"), "a.db"));
    return output_of(arguments, {.environment = {"DEBUGINFOD_URLS="}});
  }
};

TEST_P(Stored, GivesTheStacksThatItGaveThen) {
  EXPECT_EQ(tool(GetParam(), {"report", "--format", "folded"}),
            contents_of(source_path("tests/store/released/" + GetParam() + ".folded")));
}

INSTANTIATE_TEST_SUITE_P(, Stored, testing::Values("recording-1", "trace-1", "store-1"), [](const auto& test) {
  return test.param.substr(0, test.param.find('-')) + test.param.back();
});

TEST_F(Stored, KeepsItsLinesTimesAndLabels) {
  EXPECT_THAT(tool("recording-1", {"report", "--format", "lines"}), ContainsRegex("work.c:3 +inner"));
  EXPECT_THAT(tool("store-1", {"report", "--format", "lines"}), ContainsRegex("work.c:3 +inner"));
  EXPECT_THAT(tool("store-1", {"store"}), HasSubstr(" service=shop\n"));
  EXPECT_THAT(tool("trace-1", {"report", "--format", "json"}), HasSubstr(R"("total_ns": 64756926, "p50_ns": 323345)"));
}

}  // namespace
}  // namespace unspool::test
