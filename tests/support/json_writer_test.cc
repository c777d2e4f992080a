#include "support/json_writer.h"

#include <gtest/gtest.h>

#include <fmt/core.h>
#include <vector>

namespace unspool {
namespace {

TEST(JsonWriter, WritesEachTypeAndNoMarkup) {
  JsonWriter json;
  json.object("text", "</a>\"\xff", "flag", true, "small", -1, "large", UINT64_MAX, "none", std::optional<int>(), "raw",
              RawJson{"[1]"}, "inner", [&] { json.array("list", std::vector{1, 2}); });
  EXPECT_EQ(json.text(),
            R"({"text":"\u003c/a>\"\\xff","flag":true,"small":-1,"large":18446744073709551615,"none":null,)"
            R"("raw":[1],"inner":{"list":[1,2]}})");
}

TEST(JsonWriter, KeepsOrderAcrossItsBuffer) {
  for (const size_t size : {1'000, 20'000, 32'767, 32'768, 100'000}) {
    const std::string digits(size, '1');
    JsonWriter json;
    json.tuple(RawJson{digits}, digits, RawJson{digits}, RawJson{digits});
    EXPECT_TRUE(json.text() == fmt::format(R"([{0},"{0}",{0},{0}])", digits)) << size;
  }
}

}  // namespace
}  // namespace unspool
