// Each file NAME-FORMAT.db in released/ was written by the first unspool with that format, and lies beside the reports
// which that unspool made of it. They are never changed.
//
//   recording, trace, store   of tests/symbols/programs; store-2 also has the waits of a program that sleeps in nap()
//   waits                     record --off-cpu, of a program that three times recurses in descend(), which calls spin()
//                             and is 4 deep, then sleeps in nap(), spins, and touches new pages
//   calls                     trace -f descend -f spin -f nap, of the same
//   converted, mixed          convert, of its perf.data with cpu-clock alone, and with page-faults too

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <fstream>

#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"
#include "store/agent_file/local_store.h"

namespace unspool::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

std::string released(const std::string& file) { return source_path("tests/store/released/" + file); }

std::string table_without_amounts(const std::string& tree) {
  std::string table;
  for (std::string row : split(tree.substr(tree.find(" Total ")), '\n')) table += row.erase(23, 9).erase(6, 9) + '\n';
  return table;
}

class Stored : public testing::TestWithParam<std::string> {
 protected:
  void open(const std::string& name) { folder_.write("a.db", contents_of(released(name + ".db"))); }

  Finished tool(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), tool_path());
    arguments.emplace_back("a.db");
    return run(arguments, {.folder = folder_.path(), .environment = {"DEBUGINFOD_URLS="}});
  }

  std::string path() const { return folder_ / "a.db"; }
  std::string report(const std::string& format) const { return tool({"report", "--format", format}).out; }
  std::string sql(const std::string& text) const { return output_of({"sqlite3", folder_ / "a.db"}, {.input = text}); }

  void expect_the_reports_of(const std::string& name) const {
    EXPECT_EQ(report("folded"), contents_of(released(name + ".folded")));
    EXPECT_THAT(contents_of(released(name + ".tree")), testing::EndsWith(table_without_amounts(report("tree"))));
    json then = json::parse(contents_of(released(name + ".json")));
    // That unspool added up nested calls from one caller. Of each four calls of descend, the third to end is the
    // outermost that descend made.
    if (name == "calls-1") {
      for (json& caller : then["trace"]["callers"]) {
        if (caller["caller"] != "descend" || caller["function"] != "descend") continue;
        caller["total_ns"] =
            std::stoull(sql("SELECT sum(duration_ns) FROM (SELECT duration_ns, row_number() OVER (ORDER BY time_us * "
                            "1000 + duration_ns) AS n "
                            "FROM calls JOIN samples ON samples.rowid = sample JOIN traced ON id = traced WHERE name = "
                            "'descend') WHERE n % 4 = 3"));
      }
    }
    json now = json::parse(report("json"));
    for (const auto& [field, value] : then.items()) EXPECT_EQ(now[field], value) << field;
  }

 private:
  TempFolder folder_;
};

TEST_P(Stored, GivesTheReportsThatItGaveThenAlsoOnceItIsUpgraded) {
  open(GetParam());
  expect_the_reports_of(GetParam());
  const std::string calls_sql =
      "SELECT traced, duration_ns, off_cpu_ns, time_us FROM calls JOIN samples ON samples.rowid = sample ORDER BY 4, 2";
  const std::string calls = sql(calls_sql);
  const std::string overview = report("json");
  sql("CREATE TABLE mine (x); INSERT INTO mine VALUES (7)");

  ASSERT_EQ(tool({"symbolize"}).status, 0);
  EXPECT_EQ(sql("PRAGMA user_version; SELECT x FROM mine"), "2\n7\n");
  expect_the_reports_of(GetParam());
  EXPECT_EQ(report("json"), overview);
  EXPECT_EQ(sql(calls_sql), calls);
}

INSTANTIATE_TEST_SUITE_P(, Stored,
                         testing::Values("recording-1", "trace-1", "waits-1", "calls-1", "converted-1", "mixed-1",
                                         "waits-2", "calls-2"),
                         [](const auto& test) {
                           return test.param.substr(0, test.param.find('-')) + test.param.back();
                         });

TEST_F(Stored, AnAgentsStoreKeepsItsStacksLinesAndLabelsAlsoOnceItIsUpgraded) {
  open("store-1");
  sql("UPDATE shipping SET destination = 'a server', last_window = 1");
  for (const char* version : {"1\n", "2\n"}) {
    EXPECT_EQ(report("folded"), contents_of(released("store-1.folded")));
    EXPECT_THAT(report("lines"), ContainsRegex("work.c:3 +inner"));
    EXPECT_THAT(tool({"store"}).out, HasSubstr(" service=shop\n"));
    EXPECT_EQ(sql("PRAGMA user_version"), version);
    const store::LocalStore::Claim as_an_agent_does(path());
  }
  EXPECT_EQ(sql("SELECT protocol, destination, last_window FROM shipping"), "clickhouse|a server|1\n");
}

TEST_F(Stored, AnAgentsStoreOfFormat2KeepsItsWaitsAndCgroups) {
  open("store-2");
  EXPECT_EQ(report("folded"), contents_of(released("store-2.folded")));
  EXPECT_THAT(tool({"store"}).out, HasSubstr(" unit=web.service\n"));
  const json bins = json::parse(report("json")).at("coverage").at("bins");
  ASSERT_FALSE(bins.empty());
  for (const json& bin : bins) EXPECT_TRUE(bin.at("waiting").is_number());
}

TEST_F(Stored, KeepsItsLinesAndAnswersTheQueriesOfItsManual) {
  open("recording-1");
  EXPECT_THAT(report("lines"), ContainsRegex("work.c:3 +inner"));
  const std::string queries = contents_of(released("manual-1.sql"));
  const std::string answers = sql(queries);
  EXPECT_THAT(answers, testing::StartsWith("outer|46\n"));
  ASSERT_EQ(tool({"symbolize"}).status, 0);
  EXPECT_EQ(sql(queries), answers);
}

TEST_F(Stored, WaitsOfFormat1BecomeAnEvent) {
  open("waits-1");
  const std::string periods =
      sql("SELECT sum(count) FROM samples JOIN stacks ON stacks.id = stack JOIN frames ON frames.id = frame "
          "JOIN modules ON modules.id = module WHERE path = '[off-cpu]'");
  const json waits = json::parse(tool({"report", "--event", "off-cpu", "--format", "json"}).out);
  EXPECT_EQ(waits["samples"], std::stoull(periods));
  EXPECT_EQ(waits["weight"], std::stoull(periods) * (1'000'000'000 / 999));
}

TEST_F(Stored, ARowOfImpossibleSizeIsDamageAndNoLackOfMemory) {
  constexpr size_t row_of_schema = 4516;  // it starts with its size
  std::ofstream(path()) << contents_of(released("store-1.db")).replace(row_of_schema, 9, std::string(8, '\xff') + "s");
  EXPECT_THAT(tool({"report"}), testing::FieldsAre(2, "", HasSubstr("is damaged")));
}

TEST_F(Stored, DamageToFormat1IsNamed) {
  for (const auto& [name, damage] :
       {std::pair("calls-1", "UPDATE samples SET rowid = 99 WHERE rowid = 2"),
        {"calls-1", "UPDATE calls SET sample = 99 WHERE sample = 2"},
        {"calls-1", "UPDATE calls SET traced = 3"},
        {"calls-1", "UPDATE calls SET duration_ns = -1"},
        {"waits-1", "UPDATE samples SET count = 0"},
        {"waits-1", "UPDATE samples SET count = 1 << 39; UPDATE run SET frequency_hz = 1"}}) {
    open(name);
    sql(damage);
    EXPECT_THAT(tool({"report"}), testing::FieldsAre(2, "", HasSubstr("is damaged"))) << damage;
  }
}

}  // namespace
}  // namespace unspool::test
