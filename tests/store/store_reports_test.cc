// The tool's reports of a planted hour in an agent's file.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"
#include "store/agent_file/local_store.h"

namespace unspool::store {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// From 16:00 UTC, `serve` uses a tenth of a core and waits for half of the time. From 16:04:10 `rebuild` uses two
// cores for 20 s. The program is idle from 16:20 to 16:30, and no agent runs from 16:40 to 16:50. After that, waits are
// not recorded, and `serve` runs in the container `old` for eight minutes and in `new` for two.
class PlantedHour : public testing::Test {
 protected:
  PlantedHour() {
    constexpr uint32_t start = 1'769'875'200;
    const LocalStore::Claim claim(folder_ / "a.db");
    LocalStore store(folder_ / "a.db", Database::Access::write, {});
    for (uint32_t window = 0; window < 360; ++window) {
      if (window / 60 == 4) continue;
      SampleRow row = {start + (10 * window), 10'000, 1, window, "h"};
      row.frequency_hz = 100;
      Rows rows = {.samples = {row}};
      if (window == 0) add_stacks(rows);
      const auto counted = [&](const char* cgroup, uint64_t stack, uint32_t count) {
        SampleRow own = row;
        std::tie(own.executable, own.cgroup) = std::pair("shop", cgroup);
        own.stacks = {stack};
        own.counts = {count};
        return own;
      };
      if (window < 300) rows.waits.push_back(row);
      if (window >= 300) {
        rows.samples.push_back(counted(
            window < 348 ? "/system.slice/web.service/lxc.payload.old" : "/system.slice/web.service/lxc.payload.new", 1,
            100));
      } else if (window / 60 != 2) {
        rows.samples.push_back(counted("/system.slice/web.service/workers", 1, 100));
        rows.waits.push_back(counted("/system.slice/web.service/workers", 1, 500));
      }
      if (window == 25 || window == 26) rows.samples.push_back(counted("/system.slice/cron.service", 2, 2000));
      LocalStore::Dropped dropped;
      store.append(rows, window == 0, {UINT64_MAX}, dropped);
    }
  }

  test::Finished report(const std::string& arguments) const {
    return test::run({"sh", "-c", "TZ=UTC \"$0\" report a.db " + arguments, test::tool_path()},
                     {.folder = folder_.path()});
  }

  std::string folded(const std::string& arguments) const { return report("--on-cpu --format folded " + arguments).out; }

 private:
  static void add_stacks(Rows& rows) {
    rows.modules = {{7, 0, "/bin/shop", "ab"}};
    for (const auto& [key, name] : {std::pair(uint64_t{1}, "serve"), {2, "rebuild"}}) {
      rows.frames.push_back({7, key, final, {name}, {""}, {""}, {0}, {0}, {""}, {0}});
      rows.stacks.push_back({0, "shop", key, 0, {7}, {key}, {0}});
    }
  }

  test::TempFolder folder_;
};

TEST_F(PlantedHour, ShowsTheSpikeAndNarrowingToItNamesItsFunction) {
  const std::string summary = report("").out;
  EXPECT_THAT(summary, AllOf(HasSubstr("Peak: 2.1 cores at 16:04:10"), HasSubstr("_____"), HasSubstr("?????")));
  const std::string narrowing = test::split(summary.substr(summary.find("--since")), '\n').at(0);
  EXPECT_EQ(folded(narrowing), "shop;rebuild 4000\nshop;serve 200\n");

  const nlohmann::json bins = nlohmann::json::parse(report("--format json").out)["coverage"]["bins"];
  ASSERT_EQ(bins.size(), 360);
  EXPECT_NEAR(bins[0]["cores"], 0.1, 1e-9);
  EXPECT_NEAR(bins[0]["waiting"], 0.5, 1e-9);
  EXPECT_EQ(bins[130]["cores"], 0);
  EXPECT_EQ(bins[250]["cores"], nullptr);
  EXPECT_EQ(bins[130]["waiting"], 0);
  EXPECT_EQ(bins[330]["waiting"], nullptr);
  EXPECT_THAT(summary, HasSubstr("Waits were recorded for only 80% of the host time."));
}

TEST_F(PlantedHour, LastsAsLongAsItsWindowsHoweverWideTheRangeIs) {
  EXPECT_THAT(report("--since 2026-01-31 15:55 --until 16:01").out,
              AllOf(HasSubstr(" in 60.00 s"), HasSubstr("15:55:00 to")));
}

TEST_F(PlantedHour, SaysWhyARangeHasNoSamples) {
  EXPECT_THAT(report("--since 2026-01-31 16:21 --until 16:22").err, HasSubstr("all was idle"));
  EXPECT_THAT(report("--since 2026-01-31 16:41 --until 16:42").err, HasSubstr("no window starts"));
  EXPECT_THAT(report("--base-since 1h --base-until 2h").err, HasSubstr("is not before --base-until"));
  EXPECT_THAT(report("--where cgroup=").err, HasSubstr("has no path"));
}

// The base has waits for half of its host time.
TEST_F(PlantedHour, ComparesWaitsOverTheTimeInWhichTheyWereRecorded) {
  const std::string ranges = "--since 2026-01-31 16:10 --until 16:11 --base-since 2026-01-31 16:30 --base-until 17:00";
  for (const char* waits : {" --off-cpu", " --event off-cpu"})
    EXPECT_EQ(report(ranges + waits + " --format folded").out, "shop;serve;[off-cpu] 3000 3000\n") << waits;
  EXPECT_EQ(report(ranges + " --format folded").out, "shop;serve 600 600\n");
  EXPECT_THAT(report(ranges).out, HasSubstr("recorded for 100% of its host time and 50% of the other's"));
}

TEST_F(PlantedHour, ComparesContainersOverTheirLifetimes) {
  EXPECT_EQ(folded("--where container=new --base-where container=old"), "shop;serve 1200 1200\n");
}

// The base is four times as long, and half of it has no agent.
TEST_F(PlantedHour, ComparesRates) {
  EXPECT_EQ(folded("--since 2026-01-31 16:00 --until 16:05 --base-since 2026-01-31 16:30 --base-until 16:50"),
            "shop;rebuild 0 4000\nshop;serve 3000 3000\n");
}

TEST_F(PlantedHour, IsChosenAndGroupedByTheLabelsOfCgroups) {
  for (const char* condition : {"unit=web", "cgroup=/system.slice/web.service", "cgroup=system.slice/web.service/",
                                "cgroup=/sys/fs/cgroup/system.slice/web.service"})
    EXPECT_EQ(folded(std::string("--where ") + condition), "shop;serve 24000\n") << condition;
  EXPECT_EQ(folded("--by unit"), "unit=cron.service;rebuild 4000\nunit=web.service;serve 24000\n");
  EXPECT_THAT(report("--by pod").err,
              AllOf(HasSubstr("no such label"), HasSubstr("|cgroup|container|executable|host|unit")));
}

}  // namespace
}  // namespace unspool::store
