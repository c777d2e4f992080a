// Errors that come with a status of 200, in the forms that ClickHouse's versions give them.

#include <gmock/gmock.h>

#include "harness/server.h"
#include "store/clickhouse/connection.h"
#include "support/failure.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

constexpr std::array exceptions = {
    "Code: 241, e.displayText() = DB::Exception: Memory limit exceeded, e.what() = DB::Exception\n",
    "Code: 241. DB::Exception: Memory limit exceeded. (MEMORY_LIMIT_EXCEEDED) (version 23.8.1.1)\n",
    "\r\n__exception__\r\nabcdefghijklmnop\r\nCode: 241. DB::Exception: Memory limit exceeded\n48 abcdefghijklmnop\r\n"
    "__exception__\r\n"};

TEST(ClickHousePassword, GetsAWarningWhereItWouldCrossANetworkInTheClear) {
  const auto warns = [](const char* url) {
    bool has_warned = false;
    store::check_password_route(url, [&](const std::string& /*sentence*/) { has_warned = true; });
    return has_warned;
  };
  EXPECT_FALSE(warns("http://db.example"));
  setenv("UNSPOOL_PASSWORD", "secret", 1);
  for (const char* url : {"http://db.example:8123/x", "http://127.0.0.1.example", "http://[2001:db8::1]:8123"})
    EXPECT_TRUE(warns(url)) << url;
  for (const char* url : {"https://db.example", "http://localhost:8123", "http://127.0.0.2", "http://[::1]:8123/x"})
    EXPECT_FALSE(warns(url)) << url;
  unsetenv("UNSPOOL_PASSWORD");
}

class ClickHouseErrors : public testing::Test {
 protected:
  ClickHouseErrors() { setenv("no_proxy", "*", 1); }

  std::string select() {
    std::string rows;
    connection_.select("SELECT 1", {}, [&](std::string_view piece) { rows += piece; });
    return rows;
  }

  void expect_all_to_fail(const testing::Matcher<std::string>& message) {
    EXPECT_THAT([&] { connection_.insert("t", "a", "row"); }, ThrowsMessage<Failure>(message));
    EXPECT_THAT([&] { connection_.execute("CREATE DATABASE d"); }, ThrowsMessage<Failure>(message));
    EXPECT_THAT([&] { select(); }, ThrowsMessage<Failure>(message));
  }

  CannedServer server_;
  store::Connection connection_{store::Address::parse(server_.url()), {}};
};

TEST_F(ClickHouseErrors, InAHeader) {
  server_.answer(200, "", "x-clickhouse-Exception-Code: 252\r\n");
  expect_all_to_fail(AllOf(HasSubstr("Code: 252"), HasSubstr("cannot merge inserts")));
}

TEST_F(ClickHouseErrors, InTheBody) {
  for (const char* exception : exceptions) {
    server_.answer(200, exception);
    expect_all_to_fail(HasSubstr("Memory limit exceeded"));
  }
}

TEST_F(ClickHouseErrors, AfterRowsAreNeverTakenForRows) {
  for (const char* exception : exceptions) {
    for (const size_t size : {8, 128 << 10, 1 << 20}) {
      server_.answer(200, std::string(size, '\0') + exception);
      const auto take_rows = [](std::string_view rows) { EXPECT_EQ(rows.find_first_not_of('\0'), rows.npos); };
      EXPECT_THAT([&] { connection_.select("SELECT 1", {}, take_rows); },
                  ThrowsMessage<Failure>(HasSubstr("Memory limit exceeded")));
    }
  }
}

TEST_F(ClickHouseErrors, AreNotSeenInTheNamesOfClickHousesOwnFunctions) {
  const std::string rows = std::string(300'000, 'x') + "DB::Exception::Exception(ErrorCode: int)\n";
  server_.answer(200, rows);
  EXPECT_TRUE(select() == rows);
}

TEST_F(ClickHouseErrors, AProxysPageIsNoReceiptForAnInsert) {
  server_.answer(200, "<html>Please log in</html>");
  EXPECT_THAT([&] { connection_.insert("t", "a", "row"); }, ThrowsMessage<Failure>(HasSubstr("Please log in")));
}

TEST_F(ClickHouseErrors, OnlyAReaderIsToldToAskForLess) {
  server_.answer(500, exceptions[1]);
  EXPECT_THAT([&] { select(); }, ThrowsMessage<Failure>(HasSubstr("shorter time")));
  EXPECT_THAT([&] { connection_.insert("t", "a", "row"); }, ThrowsMessage<Failure>(Not(HasSubstr("shorter time"))));
}

}  // namespace
}  // namespace unspool::test
