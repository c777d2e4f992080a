// The time axis of a store's reports, and differences between stores.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "harness/files.h"
#include "harness/process.h"
#include "profile/query/rates.h"
#include "profile/query/shares.h"
#include "report/page/page_timeline.h"
#include "report/store_example.h"
#include "support/file.h"

namespace unspool::report {
namespace {

using test::StoreExample;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class StoreReports : public testing::Test {
 protected:
  StoreReports() { use_zone("UTC0"); }
  ~StoreReports() override { unsetenv("TZ"); }  // NOLINT(concurrency-mt-unsafe)

  static void use_zone(const char* zone) { setenv("TZ", zone, 1); }  // NOLINT(concurrency-mt-unsafe)

  std::string text(StoreExample& store, const std::string& format, StoreExample* base = nullptr,
                   const ViewOptions& options = {}) {
    write_report(store.views(format, base, options), format, {}, folder / format);
    return test::contents_of(folder / format);
  }

  test::TempFolder folder;
};

TEST_F(StoreReports, TheSummaryShowsASpikeIdleTimeAndTimeWithNoAgent) {
  StoreExample store = StoreExample::with_spike();
  EXPECT_THAT(text(store, "summary"), HasSubstr(R"(
CPU cores in use, 2026-01-31 16:00:00 to 17:00:00 UTC
      8|     #
       |     #
       |     #
       |     #
      4|     #
       |     #
       |     #
       |########################____________############            ############
      0|+-----------+-----------+-----------+-----------????????????+-----------
        16:00       16:10       16:20       16:30       16:40       16:50
A bar is 50 s, and shows its busiest 10 s. _ is idle: an agent ran, and has no samples. ? is time with no agent.
Peak: 8 cores at 16:04:10; the median is 1. To narrow the report to it:
  --since 2026-01-31T16:04:10Z --until 2026-01-31T16:04:30Z
)"));
  EXPECT_THAT(text(store, "summary", nullptr, {.filter = {.match = "compact"}}),
              HasSubstr("Peak: 7 cores at 16:04:10; the median is 0."));
}

TEST_F(StoreReports, TimesAreLocalAndThoseToNarrowByHaveTheirOffset) {
  use_zone("CET-1CEST,M3.5.0,M10.5.0/3");
  constexpr uint64_t end_of_summer = 1'792'890'000;  // 2026-10-25T01:00:00Z
  StoreExample store = StoreExample::with_spike(end_of_summer - 260);
  EXPECT_THAT(text(store, "summary"),
              AllOf(HasSubstr("2026-10-25 02:55:40 CEST to 02:55:40 CET\n"),
                    HasSubstr("--since 2026-10-25T02:59:50+02:00 --until 2026-10-25T02:00:10+01:00\n")));

  use_zone("<-0330>3:30");
  StoreExample week(168, 1, StoreExample::four_pm, 3600);
  week.fill(30, 31, 180'000, {"main"});
  EXPECT_THAT(text(week, "summary"),
              AllOf(HasSubstr("   Feb 01  Feb 02  Feb 03 "), HasSubstr("Peak: 0.5 cores at 2026-02-01 18:30:00;"),
                    HasSubstr("--since 2026-02-01T18:30:00-03:30 --until 2026-02-01T19:30:00-03:30\n")));
}

TEST_F(StoreReports, TheChartFitsANarrowTerminal) {
  const Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  const winsize size = {.ws_col = 40};
  std::array<char, 64> name = {};
  ASSERT_EQ(unlockpt(screen.get()) | ioctl(screen.get(), TIOCSWINSZ, &size) |
                ptsname_r(screen.get(), name.data(), name.size()),
            0);
  write_report(StoreExample::with_spike().views("summary"), "summary", {}, name.data());
  std::string shown;
  std::array<char, 4096> bytes = {};
  for (ssize_t count = 0; (count = read(screen.get(), bytes.data(), bytes.size())) > 0;)
    shown.append(bytes.data(), count);
  EXPECT_THAT(shown, AllOf(HasSubstr("8|  #\r"), HasSubstr("16:04:10Z \\\r\n  --until")));
  std::erase(shown, '\r');
  for (size_t at = 0; (at = shown.find('\033')) != std::string::npos;) shown.erase(at, shown.find('m', at) + 1 - at);
  std::istringstream lines(shown);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 40) << line;
}

TEST_F(StoreReports, CoresAreOfTheTimeWatched) {
  StoreExample store(3, 4);
  store.coverage().bins = {{10 * second, 40 * second}, {}, {2 * second, 2 * second}};
  store.fill(0, 1, 500, {"main"});
  store.fill(2, 3, 500, {"main"});
  EXPECT_EQ(nlohmann::json::parse(text(store, "json"))["coverage"], nlohmann::json::parse(R"({
    "hosts": 4, "host_seconds": 42, "bin_ns": 10000000000, "bins": [
      {"time": 1769875200, "cores": 0.5, "watched_ns": 10000000000, "hosts": 4},
      {"time": 1769875210, "cores": null, "watched_ns": 0, "hosts": 0},
      {"time": 1769875220, "cores": 2.5, "watched_ns": 2000000000, "hosts": 1}]})"));
}

TEST_F(StoreReports, WaitsStayInTheirBinAndAreNoCores) {
  StoreExample store(6);
  store.fill(0, 6, 1000, {"main"});
  store.fill(2, 3, 30'000, {"main", "sleep"}, "shop", /*waits=*/true);
  const auto bins = nlohmann::json::parse(text(store, "json"))["coverage"]["bins"];
  EXPECT_EQ(bins[2]["cores"], 1);
  EXPECT_EQ(bins[2]["waiting"], 30);
  EXPECT_THAT(text(store, "summary"), AllOf(HasSubstr("Peak: 1 core at"), Not(HasSubstr("--since"))));
  EXPECT_THAT(text(store, "summary", nullptr, {.event = "off-cpu"}), HasSubstr("Peak: 30 threads at 16:00:20"));

  const Profile waits = store.views("html", nullptr, {.event = "off-cpu"})[0];
  const PageTimeline timeline = build_timeline(waits, std::vector<uint32_t>(1, 1), StoreExample::period_ns);
  ASSERT_EQ(timeline.cells.size(), 1);
  EXPECT_EQ(timeline.cells[0].bin, 2);
  EXPECT_EQ(timeline.bin_ns, 10 * second);

  store.profile().run.events[1] = Event::off_cpu(0);  // as for agents with different rates
  const Profile mixed = store.views("json", nullptr, {.event = "off-cpu"})[0];
  EXPECT_EQ(sampling_variance(mixed.run, mixed.samples), StoreExample::period_ns);
}

// Per host, `steady` takes half a core in both, and `slower` has gone from a tenth to three.
class Rates : public StoreReports {
 protected:
  Rates() {
    now.fill(0, 6, 1000, {"main", "steady"});
    now.fill(0, 6, 600, {"main", "slower"});
    old.fill(0, 36, 3500, {"main", "steady"});
    old.fill(0, 36, 700, {"main", "slower"});
    std::fill_n(old.coverage().bins.begin() + 36, 4, Coverage::Bin());
  }

  StoreExample now{6, 2};
  StoreExample old{40, 7};
};

TEST_F(Rates, EveryFormatSaysWhatItCompares) {
  for (const char* format : {"summary", "tree", "callers", "lines", "html", "svg", "json"}) {
    EXPECT_THAT(text(now, format, &old),
                HasSubstr("Rates per host are compared: this profile has 2 hosts for a mean of 60 s, and the base 7 "
                          "hosts for a mean of 6 min. The base's amounts are multiplied by 0.0476."))
        << format;
  }
}

TEST_F(Rates, OnlyWhatHasAnotherRateChanges) {
  for (const char* format : {"summary", "tree", "callers", "lines"}) {
    EXPECT_THAT(text(now, format, &old),
                AllOf(HasSubstr("151,200 samples in 400.00 s at 100 Hz (cpu-clock): 1512 s on a CPU"),
                      HasSubstr("hosts: +24.0 s in all"), testing::ContainsRegex("36.0 s    \\+24.0 s[^\n]*slower"),
                      testing::ContainsRegex("60.0 s  [^+~\n]*steady")))
        << format;
  }
  EXPECT_EQ(text(now, "folded", &old), "shop;main;slower 1200 3600\nshop;main;steady 6000 6000\n");
  EXPECT_THAT(text(now, "svg", &old), AllOf(HasSubstr("base, scaled: 12.0 s, 16.7%\nchange: +24.0 s\n"),
                                            HasSubstr("base, scaled: 60.0 s, 83.3%\nin app")));
  const auto report = nlohmann::json::parse(text(now, "json", &old));
  EXPECT_EQ(report["comparison"], "rates");
  EXPECT_EQ(report["functions"][0]["base_self"], 12 * second);
  EXPECT_EQ(report["base"]["samples"], 151'200);
  EXPECT_NEAR(report["base"]["coverage"]["bins"][0]["cores"].get<double>(), 4.2, 1e-6);
}

TEST_F(Rates, FilteringKeepsTheHostTime) {
  EXPECT_EQ(text(now, "folded", &old, {.filter = {.match = "slower"}}), "shop;main;slower 1200 3600\n");
}

TEST_F(Rates, RareStacksOfALongBaseAreNotRoundedAway) {
  for (int i = 0; i < 210; ++i) old.fill(0, 1, 1, {"main", ("rare" + std::to_string(i)).c_str()});
  const std::string folded = text(now, "folded", &old, {.filter = {.exclude = "steady"}});
  EXPECT_EQ(std::ranges::count(folded, '\n'), 1 + 10);
  EXPECT_THAT(folded, Not(HasSubstr(" 0 0")));
}

TEST_F(Rates, NeedTwoStores) {
  old.profile().run.coverage.reset();
  EXPECT_THAT([&] { now.views("summary", &old); },
              testing::ThrowsMessage<Failure>(HasSubstr("needs two stores, and 'old.db' is a recording")));
}

TEST_F(Rates, ChanceIsNoiseHoweverUnequalTheSidesAre) {
  std::mt19937 random(1);
  for (const auto& [bins, base_bins] : {std::pair(2, 360), {360, 2}, {30, 60}}) {
    StoreExample one(bins);
    StoreExample other(base_bins);
    one.fill(0, bins, 100'000, {"main"});
    other.fill(0, base_bins, 100'000, {"main"});
    const Shares shares(one.views("json", &other)[0]);
    const auto count_changes = [&, length = bins, base_length = base_bins](double in_a_bin, double growth) {
      std::poisson_distribution<uint64_t> samples(in_a_bin * growth * length);
      std::poisson_distribution<uint64_t> base_samples(in_a_bin * base_length);
      int changes = 0;
      for (int i = 0; i < 2000; ++i) {
        const Counts counts = {{samples(random) * StoreExample::period_ns},
                               {base_samples(random) * StoreExample::period_ns * length / base_length}};
        changes += counts.now.self != counts.base.self && !shares.is_noise(counts, &Tally::self) ? 1 : 0;
      }
      return changes;
    };
    for (const double in_a_bin : {0.01, 0.5, 2.0, 200.0})
      EXPECT_LT(count_changes(in_a_bin, 1), 20) << in_a_bin << " in each of " << bins;
    EXPECT_GT(count_changes(200, 1.4), 1960) << bins;
  }
}

}  // namespace
}  // namespace unspool::report
