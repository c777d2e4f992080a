#include <fmt/format.h>
#include <unistd.h>

#include "symbols/jit_timeline.h"
#include "symbols/workshop.h"

namespace unspool::symbols {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> names_in_map(std::string_view text) {
  const Sighting sightings[] = {{0xfff}, {0x1000}, {0x1010}, {0x1020}, {0x1040}, {0x2000}, {0x3000}};
  return name_sightings(parse_perf_map(text), sightings);
}

TEST(PerfMap, ReadsAlikeHoweverItWasWritten) {
  const auto expected = ElementsAre("", "old", "JS:*f a@b.js:1", "old", "", "ns::f()", "");
  EXPECT_THAT(names_in_map("1000 40 old\n1010 10 JS:*f a@b.js:1\n2000 8 _ZN2ns1fEv\n"), expected);
  EXPECT_THAT(names_in_map("\xef\xbb\xbf"
                           "0x1000 0x40 old\r\n\r\n\n  0X1010\t10  JS:*f a@b.js:1 \r\nnonsense\n1040 8\n1040 zz bad\n"
                           "ffffffffffffffff 2000 wraps\n0000000000002000 8 _ZN2ns1fEv\r\n3000 10 half writ"),
              expected);
}

class Jitdump : public testing::Test {
 protected:
  Jitdump() { append({0x1'4a695444, 0x3e'00000028, 0, 0, 0}); }

  void append(std::initializer_list<uint64_t> words) {
    for (const uint64_t word : words) bytes_.append(reinterpret_cast<const char*>(&word), sizeof word);
  }

  void load(uint64_t time, uint64_t address, uint64_t index, const std::string& name) {
    append({(56 + name.size() + 1) << 32, time, 0, address, address, 0x10, index});
    bytes_.append(name.c_str(), name.size() + 1);
  }

  std::optional<std::vector<GeneratedFunction>> parse(size_t size = SIZE_MAX) const {
    return parse_jitdump({reinterpret_cast<const uint8_t*>(bytes_.data()), std::min(size, bytes_.size())});
  }

  std::string bytes_;
};

TEST_F(Jitdump, NamesAnAddressByWhatWasThereAtTheTime) {
  load(100, 0x1000, 1, "first");
  append({uint64_t{64} << 32 | 1, 200, 0, 0x2000, 0x1000, 0x2000, 0x10, 1});
  append({uint64_t{24} << 32 | 77, 250, 0});
  load(300, 0x1000, 2, "second");
  const Sighting sightings[] = {
      {0x1001, 110, 190}, {0x1002, 310, 320}, {0x1003, 110, 320}, {0x2000, 210, 210}, {0x1010}};
  EXPECT_THAT(name_sightings(parse().value(), sightings),
              ElementsAre("first", "second", "first or second", "first", ""));
  EXPECT_EQ(parse(bytes_.size() - 1).value().size(), 2);
  EXPECT_FALSE(parse(39));
}

class Node : public test::Workshop {
 protected:
  Node() {
    folder_.write("a.js", R"(function tight_loop() { let x = 0; for (let i = 0; i < 1e6; ++i) x ^= i * 3; return x; }
      while (process.cpuUsage().user < 300e3) tight_loop();
      console.log(process.pid);)");
  }

  ~Node() override { unlink(map_.c_str()); }

  void run_node(const std::string& script) { map_ = fmt::format("/tmp/perf-{}.map", std::stoi(shell(script).out)); }

  std::string map_;
};

TEST_F(Node, IsNamedByItsPerfMap) {
  run_node("unspool record --no-symbols -- node --perf-basic-prof a.js");
  EXPECT_THAT(commonest_path(), HasSubstr("tight_loop " + folder_ / "a.js"));
}

TEST_F(Node, IsNamedByItsJitdump) {
  run_node("unspool record -- node --perf-prof a.js");
  EXPECT_THAT(commonest_path(), HasSubstr("tight_loop"));
}

TEST_F(Node, IsNamedInAPerfDataToo) {
  run_node("perf record -q -N -e cpu-clock:u -o perf.data node --perf-basic-prof a.js");
  EXPECT_THAT(commonest_path("perf.data"), HasSubstr("tight_loop"));
}

TEST_F(Node, IsNotNamedByAStaleMapOrThroughALink) {
  folder_.write("map", "1 7fffffffffff planted\n");
  for (const char* plant : {"ln -s $PWD/map", "touch -d yesterday map; cp -p map"}) {
    run_node(fmt::format("unspool record -- sh -c '{} /tmp/perf-$$.map; exec node a.js'", plant));
    EXPECT_EQ(commonest_path(), "[jit]");
    unlink(map_.c_str());
  }
}

}  // namespace
}  // namespace unspool::symbols
