// The structure and counts of the two JSON formats. scripts/check-exports opens them in the viewers themselves.

#include <nlohmann/json.hpp>

#include "report/reported.h"

namespace unspool::report {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

class Viewers : public Reported {
 protected:
  json parsed(const std::string& format) {
    const std::string file = text(format);
    EXPECT_THAT(file, testing::Not(HasSubstr("</script>")));
    return json::parse(file);
  }

  void add_a_bit_of_everything() {
    add_with_lines(2, {{{"main", 12}}, {{"work", 15}, {"leaf", 11}}}, 7'001'000);
    add_with_lines(1, {{{"main", 13}}}, 2'000'000);
    add(1, hostile_name, {{hostile_name, Method::frame_pointer}}, Ending::stack_unreadable);
    add_wait(4'000'000'000, {"sleep"});
  }

  // Each sample as "frame:line/category;… weight".
  static std::vector<std::string> firefox_samples(const json& file, size_t thread) {
    const json& shared = file["shared"];
    const json& samples = file["threads"][thread]["samples"];
    std::vector<std::string> lines;
    for (size_t i = 0; i < samples["length"]; ++i) {
      std::string line = " " + samples["weight"][i].dump();
      for (json row = samples["stack"][i]; !row.is_null(); row = shared["stackTable"]["prefix"].at(row.get<size_t>())) {
        const size_t frame = shared["stackTable"]["frame"].at(row.get<size_t>());
        const auto field = [&](const char* name) { return shared["frameTable"][name].at(frame); };
        const size_t name = shared["funcTable"]["name"].at(field("func").get<size_t>());
        std::string text = ";" + shared["stringArray"].at(name).get<std::string>();
        if (!field("line").is_null()) text += ":" + field("line").dump();
        text += "/" + file["meta"]["categories"].at(field("category").get<size_t>())["name"].get<std::string>();
        line.insert(0, text);
      }
      lines.push_back(line.substr(1));
    }
    return lines;
  }

  // Each sample as "frame;… weight".
  static std::vector<std::string> speedscope_samples(const json& file, size_t thread) {
    const json& profile = file["profiles"][thread];
    EXPECT_EQ(profile["samples"].size(), profile["weights"].size());
    std::vector<std::string> lines;
    for (size_t i = 0; i < profile["samples"].size(); ++i) {
      std::string line;
      for (const size_t frame : profile["samples"][i]) {
        line += ";" + file["shared"]["frames"].at(frame)["name"].get<std::string>();
      }
      lines.push_back(line.substr(1) + " " + profile["weights"][i].dump());
    }
    return lines;
  }

  const std::string hostile_ = hostile_name_as_text;
};

TEST_F(Viewers, FirefoxHasEachThreadsSamplesInOrder) {
  add_a_bit_of_everything();
  const json file = parsed("firefox");
  ASSERT_EQ(file["threads"].size(), 3);
  const char* const inlined = "main:12/User;work:15/User;leaf:11/User 1";
  EXPECT_THAT(firefox_samples(file, 0), ElementsAre("main:13/User 1", inlined, inlined));
  EXPECT_EQ(file["threads"][0]["samples"]["time"].dump(), "[2.0,7.001,7.001]");
  EXPECT_EQ(file["threads"][0]["samples"]["threadCPUDelta"].dump(), "[1000,1000,1000]");
  EXPECT_EQ(file["threads"][1]["name"], hostile_);
  EXPECT_THAT(firefox_samples(file, 1), ElementsAre("[incomplete: stack cut]/Incomplete;" + hostile_ + "/Guessed 1"));
  EXPECT_THAT(firefox_samples(file, 2), ElementsAre("sleep/User;[off-cpu]/Off-CPU 4000000000"));
  EXPECT_EQ(file["threads"][2]["samples"]["threadCPUDelta"].dump(), "[0]");

  for (const auto& [name, table] : file["shared"].items()) {
    if (!table.is_object()) continue;
    for (const json& column : table) EXPECT_TRUE(!column.is_array() || column.size() == table["length"]) << name;
  }
}

TEST_F(Viewers, FirefoxShowsTracedCallsAsIntervals) {
  add_calls({"main", "read"}, {1'500'007});
  const json file = parsed("firefox");
  const json& markers = file["threads"][0]["markers"];
  EXPECT_EQ(file["shared"]["stringArray"].at(markers["name"][0].get<size_t>()), "read");
  EXPECT_EQ(markers["endTime"].dump(), "[1.500007]");
  EXPECT_FALSE(file["threads"][0]["samples"].contains("threadCPUDelta"));
}

TEST_F(Viewers, SpeedscopeHasEachThreadsSamplesInOrder) {
  add_a_bit_of_everything();
  const json file = parsed("speedscope");
  ASSERT_EQ(file["profiles"].size(), 3);
  EXPECT_THAT(speedscope_samples(file, 0), ElementsAre("main 1000000", "main;work;leaf 2000000"));
  EXPECT_EQ(file["profiles"][0]["endValue"], 3'000'000);
  EXPECT_EQ(file["profiles"][0]["unit"], "nanoseconds");
  const size_t outermost = file["profiles"][0]["samples"][0][0];
  EXPECT_EQ(file["shared"]["frames"][outermost].dump(), R"({"file":"/src/main.c","line":10,"name":"main"})");
  EXPECT_EQ(file["profiles"][1]["name"], hostile_ + " (pid 1, tid 1)");
  EXPECT_THAT(speedscope_samples(file, 1), ElementsAre("[incomplete: stack cut];" + hostile_ + " 1000000"));
  EXPECT_THAT(speedscope_samples(file, 2), ElementsAre("sleep;[off-cpu] 4000000000000000"));
}

TEST_F(Viewers, BothHaveWeightsInTheUnitOfTheirEvent) {
  add_unequal_weights("heap", profile::Unit::bytes);
  const json speedscope = parsed("speedscope");
  EXPECT_EQ(speedscope["profiles"][0]["unit"], "bytes");
  EXPECT_EQ(speedscope["profiles"][0]["weights"].dump(), "[900,1,2,3,4,5,10,20,25,30]");
  EXPECT_EQ(speedscope_samples(speedscope, 0).at(0), "main;heavy 900");

  const json firefox = parsed("firefox");
  EXPECT_EQ(firefox["threads"][0]["samples"]["weightType"], "bytes");
  EXPECT_EQ(firefox["threads"][0]["samples"]["weight"], speedscope["profiles"][0]["weights"]);
  EXPECT_EQ(firefox_samples(firefox, 0).at(0), "main:11/User;heavy:12/User 900");
  EXPECT_FALSE(firefox["threads"][0]["samples"].contains("threadCPUDelta"));

  profile().run.events[0].unit = profile::Unit::nanoseconds;
  const json times = parsed("firefox")["threads"][0]["samples"];
  EXPECT_EQ(times["weightType"], "tracing-ms");
  EXPECT_EQ(times["weight"][0], 0.0009);
}

TEST_F(Viewers, SpeedscopeMergesALongRecordingAndSaysSo) {
  use_event({.name = "page-faults"});
  add_with_lines(1, {{{"even", 11}}});
  add_with_lines(1, {{{"odd", 11}}});
  for (size_t i = 2; i < 300'000; ++i) profile().samples.push_back(profile().samples[i % 2]);
  const json file = parsed("speedscope");
  EXPECT_THAT(speedscope_samples(file, 0), ElementsAre("even 150000", "odd 150000"));
  EXPECT_EQ(file["profiles"][0]["unit"], "none");
  EXPECT_EQ(file["profiles"][0]["name"], "app (pid 1, tid 1), not in order of time");
}

TEST_F(Viewers, NamesakesOfTwoFilesAreInNeither) {
  add_with_lines(1, {{{"parse", 11}}});
  add_with_lines(1, {{{"other", 11}}});
  profile().functions.back().name = "parse";
  const json file = parsed("speedscope");
  const size_t frame = file["profiles"][0]["samples"][1][0];
  EXPECT_EQ(file["shared"]["frames"][frame].dump(), R"({"file":"/bin/app","name":"parse"})");
  EXPECT_THAT(parsed("firefox")["shared"]["funcTable"]["source"].dump(), "[null,null]");
}

TEST_F(Viewers, AnEmptyProfileIsValidJson) {
  EXPECT_TRUE(parsed("firefox")["threads"].empty());
  EXPECT_TRUE(parsed("speedscope")["profiles"].empty());
}

}  // namespace
}  // namespace unspool::report
