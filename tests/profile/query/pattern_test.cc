#include "profile/query/pattern.h"

#include <gmock/gmock.h>

#include "support/failure.h"

namespace unspool::profile {
namespace {

using testing::ElementsAre;

std::vector<bool> matches(const std::string& text, const std::vector<std::string_view>& names) {
  return match_names("--match", text, names);
}

TEST(Pattern, RefusesWhatWouldExplodeAndTakesLongNamesInOnePass) {
  const std::vector<std::string> bad = {
      "(", "a)", "[a", "a\\", "\xff", "(.*)*\\1b", "a+++++++++", "((a{99}){99}){99}", std::string(100'000, '(')};
  for (const std::string& expression : bad) EXPECT_THROW(matches(expression, {"a"}), Failure) << expression;
  EXPECT_THAT(matches("(a|aa)*a.*b", {std::string(1'000'000, 'a')}), ElementsAre(false));
}

TEST(Pattern, IsAnExpressionOrPlainTextUnlessItIsAName) {
  EXPECT_THAT(matches("^f[])[:digit:](]+\\)$", {"f(1])"}), ElementsAre(true));
  EXPECT_THAT(matches("^b", {"ab", "ba"}), ElementsAre(false, true));
  EXPECT_THAT(matches(R"((?i)\bPARSE\d+$)", {"json::parse12"}), ElementsAre(true));
  EXPECT_THAT(matches("main.f", {"main.f", "main.f.func1", "g"}), ElementsAre(true, true, false));
  EXPECT_THAT(matches("[abc]", {"b", "z"}), ElementsAre(true, false));
  EXPECT_THAT(matches("find(", {"A::find(int)", "A::finder()"}), ElementsAre(true, false));
  EXPECT_THAT(matches("f(char, ...)", {"f(char, ...)", "f(char, int)"}), ElementsAre(true, false));
  EXPECT_THAT(matches("std::so…", {"std::sort()", "std::set"}), ElementsAre(true, false));
}

}  // namespace
}  // namespace unspool::profile
