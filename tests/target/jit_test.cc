#include <gmock/gmock.h>

#include "target/runtimes/jit/jit_timeline.h"

namespace unspool::target::jit {
namespace {

using testing::ElementsAre;

std::vector<std::string> name_sightings(std::span<const GeneratedFunction> functions,
                                        std::span<const Sighting> sightings) {
  std::vector<std::string> names;
  for (const Candidates& candidates : find_candidates(functions, sightings)) {
    names.push_back(name_candidates(functions, sightings[names.size()].address, candidates));
  }
  return names;
}

std::vector<std::string> names_in_map(std::string_view text) {
  const Sighting sightings[] = {{0xfff}, {0x1000}, {0x1010}, {0x1020}, {0x1040}, {0x2000}, {0x3000}};
  return name_sightings(parse_perf_map(text), sightings);
}

TEST(PerfMap, ReadsAlikeHoweverItWasWritten) {
  const auto expected = ElementsAre("", "old", "old or JS:*f a@b.js:1", "old", "", "ns::f()", "");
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

TEST(Timeline, NamesEveryFunctionThatMayHaveHadTheAddress) {
  const GeneratedFunction functions[] = {{0x1000, 8, "a", 100, 110},
                                         {0x1000, 8, "b", 200, 300},
                                         {0x2000, 8, "elsewhere", 200, 300},
                                         {0x1000, 8, "a", 400, 400},
                                         {0x1000, 8, "c", 500, 500}};
  const auto at = [](uint64_t time_ns) { return Sighting{0x1000, time_ns, time_ns}; };
  const Sighting sightings[] = {
      at(105), at(199), at(250), at(300), at(450), at(600), {0x1000, 150, 450}, {0x1000, 150, 550}, at(50)};
  EXPECT_THAT(name_sightings(functions, sightings),
              ElementsAre("a", "a", "a or b", "b", "a", "c", "a or b", "a or b or others", "a or b or others"));
}

}  // namespace
}  // namespace unspool::target::jit
