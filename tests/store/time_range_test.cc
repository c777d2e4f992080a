// Typed times, against GNU date. The zones are POSIX rules, which need no zone files.

#include "store/fleet/time_range.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <random>

#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"
#include "store/agent_file/local_store.h"
#include "support/failure.h"

namespace unspool::store {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class TypedTimes : public testing::Test {
 protected:
  static constexpr const char* berlin = "CET-1CEST,M3.5.0,M10.5.0/3";
  static constexpr const char* havana = "CST5CDT,M3.2.0/0,M11.1.0/1";  // changes at midnight
  static constexpr const char* lord_howe = "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0";
  static constexpr std::array zones = {"UTC0", berlin, havana, lord_howe, "IST-5:30", "<-11>11"};

  TypedTimes() { set_clock(berlin, "2026-02-01 16:30"); }
  ~TypedTimes() override { unsetenv("TZ"); }

  static std::vector<std::string> date(const std::vector<std::string>& times, const std::string& format = "%s") {
    const std::string input = fmt::format("{}\n", fmt::join(times, "\n"));
    std::vector<std::string> lines = test::split(
        test::output_of({"date", "-f", "-", "+" + format}, {.environment = {"LC_ALL=C"}, .input = input}), '\n');
    lines.resize(times.size());
    return lines;
  }

  void set_clock(const char* zone, const std::string& time) {
    setenv("TZ", zone, 1);
    now_ = static_cast<uint32_t>(std::stoul(date({time})[0]));
  }

  // The ends in Unix seconds, or the message.
  std::string parsed(const std::string& since, const std::optional<std::string>& until = {}) const {
    try {
      const TimeRange range = parse_time_range({"--since", since}, {"--until", until}, now_);
      return std::to_string(range.since.value()) + (range.until ? " " + std::to_string(*range.until) : "");
    } catch (const Failure& failure) {
      return failure.what();
    }
  }

  static std::string range(const std::string& since, const std::string& until) {
    return fmt::format("{}", fmt::join(date({since, until}), " "));
  }

  uint32_t now_ = 0;
};

TEST_F(TypedTimes, ReadBackWhatDatePrints) {
  std::mt19937 random(1);
  std::vector<std::string> moments(200);
  for (std::string& moment : moments) moment = fmt::format("@{}", 86'400 + (random() % 4'000'000'000));
  for (const char* zone : zones) {
    setenv("TZ", zone, 1);
    for (const char* format : {"%FT%T%:z", "%F %T.%N %z", "%F %T,123%z", "%Y/%m/%d %l:%M:%S %p UTC%:::z", "%F %T"}) {
      const std::vector<std::string> texts = date(moments, format);
      for (size_t i = 0; i < texts.size(); ++i) {
        const std::string result = parsed(texts[i]);
        if (std::string_view(format) == "%F %T" && result.find("comes twice") != std::string::npos) continue;
        EXPECT_EQ("@" + result, moments[i]) << zone << ": " << texts[i];
      }
    }
  }
}

TEST_F(TypedTimes, MeanWhatTheyMeanToDate) {
  const std::vector<std::string> texts = test::split(
      "2026-01-31|2026-7-1|2024-02-29|2026-01-31T14:00|2026-01-31T14:00Z|2026-07-31 16:04:30|2026-01-31 16:04 Z|"
      "2026-01-31 16:04 UTC|2026-01-31 16:04 UTC+2|2026-01-31 16:04 -05|2026-01-31 16:04+0100|2026-01-31 16:04 +530|"
      "2026-01-31t16:04:30.999z|2026-01-31 4:04pm|2026-01-31 12am|2026-01-31 12:30 P.M.|2026-01-31 UTC|@1769871840|"
      "@1769871840.75",
      '|');
  for (const char* zone : zones) {
    setenv("TZ", zone, 1);
    const std::vector<std::string> truths = date(texts);
    for (size_t i = 0; i < texts.size(); ++i) EXPECT_EQ(parsed(texts[i]), truths[i]) << zone << ": " << texts[i];
  }
}

TEST_F(TypedTimes, CountFromNow) {
  const std::vector<std::pair<std::string, std::string>> meanings = {
      {"now|0|0s| NOW ", "2026-02-01 16:30"},
      {"90m|1h30m|1.5h|-90m|1 hour 30 min ago|1H 30M|5400s|5.4e3s|now-90m|\u221290m|90\u00a0Minutes\u00a0Ago",
       "2026-02-01 15:00"},
      {"2d|2 days ago|48h", "2026-01-30 16:30"},
      {"16:04|16:04:00|4:04pm|4:04\u202fPM|today 16:04|  16:04\n|16:04:00.250", "2026-02-01 16:04"},
      {"today|Today|00:00|12am", "2026-02-01 00:00"},
      {"yesterday|YESTERDAY", "2026-01-31 00:00"},
      {"yesterday 16:04|yesterday\u00a0 at 4:04 pm|16:04 yesterday|2026-01-31 16:04:00 +0100 CET", "2026-01-31 16:04"},
      {"yesterday 24:00|2026-01-31 23:59:60", "2026-02-01 00:00"},
      {"40000d|1969-12-31", "@0"}};
  for (const char* zone : {berlin, "<+01>-1"}) {
    set_clock(zone, "2026-02-01 16:30");
    for (const auto& [texts, meaning] : meanings) {
      const std::string truth = date({meaning})[0];
      for (const std::string& text : test::split(texts, '|')) EXPECT_EQ(parsed(text), truth) << text;
    }
  }
  // It is already tomorrow there.
  EXPECT_EQ(parsed("01:00 UTC+10"), date({"2026-02-02 01:00 +1000"})[0]);
  set_clock(berlin, "2026-03-30 00:30");  // after a day of 23 hours
  EXPECT_EQ(parsed("yesterday", "today"), range("2026-03-29", "2026-03-30"));
}

TEST_F(TypedTimes, TakeTheirDayFromTheOtherEnd) {
  EXPECT_EQ(parsed("16:00", "17:00"), range("2026-02-01 16:00", "2026-02-01 17:00"));
  EXPECT_EQ(parsed("1h", "17:00"), range("2026-02-01 15:30", "2026-02-01 17:00"));
  EXPECT_EQ(parsed("yesterday 16:00", "17:00"), range("2026-01-31 16:00", "2026-01-31 17:00"));
  EXPECT_EQ(parsed("2026-01-10 22:00", "6am"), range("2026-01-10 22:00", "2026-01-11 06:00"));
  EXPECT_EQ(parsed("22:00", "2026-01-11 06:00"), range("2026-01-10 22:00", "2026-01-11 06:00"));
  EXPECT_EQ(parsed("14:00Z", "15:00Z"), range("2026-02-01 15:00", "2026-02-01 16:00"));
  EXPECT_EQ(parsed("16:00", "15:00"), range("2026-02-01 16:00", "2026-02-01 15:00"));
  EXPECT_EQ(parsed("today", "09:00"), range("2026-02-01", "2026-02-01 09:00"));
  EXPECT_EQ(parsed("yesterday", "yesterday"), range("2026-01-31", "2026-02-01"));
  EXPECT_EQ(parsed("18:00", "yesterday"), range("2026-01-31 18:00", "2026-02-01"));
  EXPECT_EQ(parsed("2026-01-10", "2026-01-12"), range("2026-01-10", "2026-01-12"));
  EXPECT_THAT(parsed("yesterday", "09:00"), HasSubstr("--until '09:00' could be today or on the day of --since"));
  EXPECT_THAT(parsed("14:00", "15:00 UTC"), HasSubstr("give both an offset"));
  for (const char* now : {"2026-02-01 00:05", "2026-02-01 00:15", "2026-02-01 09:00"}) {
    set_clock(berlin, now);
    EXPECT_EQ(parsed("23:50", "00:10"), range("2026-01-31 23:50", "2026-02-01 00:10"));
    EXPECT_EQ(parsed("23:40", "23:50"), range("2026-01-31 23:40", "2026-01-31 23:50"));
  }
}

// date shows which clock times a day has, and how often.
TEST_F(TypedTimes, AreRefusedWhereTheClocksChange) {
  const std::vector<std::pair<const char*, std::string>> changes = {
      {berlin, "2026-03-29"}, {berlin, "2026-10-25"},    {havana, "2026-03-08"},
      {havana, "2026-11-01"}, {lord_howe, "2026-04-05"}, {lord_howe, "2026-10-04"}};
  for (const auto& [zone, day] : changes) {
    set_clock(zone, day + " 12:00");
    std::vector<std::string> moments;
    for (uint32_t time = now_ - (15 * 3600); time < now_; time += 900) moments.push_back(fmt::format("@{}", time));
    const std::vector<std::string> shown = date(moments, "%F %R");
    const auto moment_of = [&](auto line) { return moments.at(line - shown.begin()).substr(1); };
    int refused = 0;
    for (int minute = 0; minute < 300; minute += 15) {
      const std::string text = fmt::format("{} {:02}:{:02}", day, minute / 60, minute % 60);
      if (const auto times = std::ranges::count(shown, text); times == 1) {
        EXPECT_EQ(parsed(text), moment_of(std::ranges::find(shown, text))) << zone;
      } else {
        EXPECT_THAT(parsed(text), HasSubstr(times == 0 ? "does not exist here" : "comes twice here")) << zone;
        ++refused;
      }
    }
    EXPECT_GE(refused, 2);
    EXPECT_EQ(parsed(day), moment_of(std::ranges::lower_bound(shown, day))) << zone;
  }
}

TEST_F(TypedTimes, GetAMessageThatNamesTheTrouble) {
  const std::vector<std::pair<std::string, std::string>> messages = {
      {"01/02/2026|1.2.2026 16:04|01-02-26|1/2", "the day or the month first"},
      {"16|1604|1769871840|1.5|-5|10 ago", "bare number"},
      {"1M|3 M ago", "minutes or months"},
      {"16:04 CST|2026-01-31 16:04 IST|4pm pdt|yesterday CEST", "stands for several zones"},
      {"16:04 Europe/Berlin", "variable TZ"},
      {"2026-02-30|2026-02-29 16:04|2026-02-00", "the days 1 to 28"},
      {"2026-31-01", "no month 31"},
      {"25:00|16:60|24:01|16:04:61|13:00pm|0am", "not a clock time"},
      {"16:04+15|16:04+01:10|16:04 +01:60", "no place has"},
      {"09:00-10:00|15:00-16:00|yesterday 23:50-00:10|23:00-01:00|2026-01-31 15:00-16:00", "could be a range"},
      {"16:31|11pm", "still to come today, as it is 16:30 at UTC+01:00"},
      {"2026-10-25 02:30", "+02:00 before the change, or +01:00 after it"},
      {"@1769871840000", "not milliseconds"},
      {"2200-01-01", "after the year 2105"},
      {" |soon|1h30|2h 1h|+1h|1 month ago|2026-01-31 16|2026-01-31-05|2026-01-3116:04|16:04 x|ago|-|@|\xff",
       "not a time"}};
  for (const auto& [texts, message] : messages) {
    for (const std::string& text : test::split(texts, '|'))
      EXPECT_THAT(parsed(text), AllOf(HasSubstr("--since '" + text + "' "), HasSubstr(message)));
  }
}

// The tool, on a store with a window every ten minutes from 14:00 to 17:00, from the agents of three cgroups.
class TypedRanges : public TypedTimes {
 protected:
  TypedRanges() {
    set_clock(berlin, "2026-01-31 14:00");
    const LocalStore::Claim claim(folder_ / "a.db");
    LocalStore store(folder_ / "a.db", Database::Access::write, {});
    for (uint32_t window = 0; window < 18; ++window) {
      const uint32_t time = now_ + (600 * window);
      for (uint64_t agent = 0; const char* cgroup : {"/a", "/a/b", "/ab"}) {
        const SampleRow row = {time, 600'000, ++agent, window, "h", "web", cgroup, {"path"}, {cgroup}, 99, 0, {1}, {1}};
        LocalStore::Dropped dropped;
        store.append({.stacks = {{time, "web", 1}}, .samples = {row}}, true, {UINT64_MAX}, dropped);
      }
    }
  }

  test::Finished report(const std::string& arguments) const {
    return test::run({"sh", "-c", "\"$0\" report --format folded " + arguments, test::tool_path()},
                     {.folder = folder_.path()});
  }

  test::TempFolder folder_;
};

TEST_F(TypedRanges, NeedNoQuotes) {
  for (const char* arguments :
       {"a.db --since '2026-01-31 16:04'", "a.db --since 2026-01-31 16:04", "--since 2026-01-31 16:04 a.db",
        "--since=2026-01-31 4:04 pm a.db", "--since 2026-01-31 10:04 -05 --until 10 minutes ago a.db",
        "--until 17:00 --since 2026-01-31 16:04 -- a.db"}) {
    EXPECT_THAT(report(arguments).out, testing::EndsWith(" 15\n")) << arguments;
  }
  EXPECT_THAT(report("--since 2026-01-31 16:04 CST a.db").err, HasSubstr("--since '2026-01-31 16:04 CST' has a zone"));
  EXPECT_THAT(report("a.db --base-until 01/02/2026 16:04").err, HasSubstr("--base-until '01/02/2026 16:04' could"));
  folder_.copy(folder_ / "a.db", "days");
  EXPECT_THAT(report("--since 2026-01-31 days").out, testing::EndsWith(" 54\n"));
}

TEST_F(TypedRanges, ArePointedOutWhereTheBaseOverlaps) {
  const auto notes = [&](const std::string& arguments) {
    const test::Finished finished = report("a.db --since 2026-01-31T15:30 " + arguments);
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.err;
  };
  EXPECT_THAT(notes("--base-since 2026-01-31T14:00"),
              AllOf(HasSubstr("by 90 min, from 2026-01-31T15:30:00 to 2026-01-31T17:00:00, which is 50"),
                    HasSubstr("--base-until 2026-01-31T15:30:00")));
  folder_.copy(folder_ / "a.db", "b.db");
  for (const char* arguments :
       {"--base-until 2026-01-31T15:40", "--base ./a.db", "--base-where path=/a",
        "--where cgroup=/a --base-where cgroup=/a/b", "--where path=/a --where path=/ab --base-where path=/ab"})
    EXPECT_THAT(notes(arguments), HasSubstr("overlaps")) << arguments;
  for (const char* arguments : {"--base-until 2026-01-31T15:30", "--base b.db",
                                "--where path=/a --base-where path=/a/b", "--where cgroup=/a --base-where cgroup=/ab"})
    EXPECT_THAT(notes(arguments), Not(HasSubstr("overlaps"))) << arguments;
}

}  // namespace
}  // namespace unspool::store
