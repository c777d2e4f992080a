#include "store/clickhouse/clickhouse.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <re2/re2.h>

#include <cstdlib>

#include "store/clickhouse/schema.h"
#include "store/clickhouse_server.h"
#include "store/fleet/row_binary.h"

namespace unspool::store {
namespace {

using namespace std::string_literals;
using test::ClickHouseServer;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr uint32_t midnight = 20'000 * 86'400;
constexpr uint64_t app = 0xf000'0000'0000'0001;  // odd and even keys go to different shards
constexpr uint64_t library = 2;

std::string failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "no failure";
}

FrameRow named(uint64_t module, uint64_t offset, Level level, const std::string& name) {
  return {module, offset, level, {name}, {"_" + name}, {"a.c"}, {7}, {1}, {"a.h"}, {3}};
}

SampleRow window(uint64_t agent, uint32_t number, const std::string& version) {
  return {.time = midnight - 10 + (10 * number),
          .duration_ms = 9'990,
          .agent = agent,
          .window = number,
          .host = "host" + std::to_string(agent),
          .executable = "web",
          .cgroup = "/a",
          .label_keys = {"service", "version"},
          .label_values = {"shop", version},
          .frequency_hz = 99,
          .stacks = {11, 12},
          .counts = {1, 10}};
}

// Two agents have two windows each, one before midnight and one after. The first also has a second program, and a loss.
Rows known_rows() {
  Rows rows = {.modules = {{app, 0, "/bin/web", "abcd", {0}, {4096}, {8192}}, {library, 0, "/lib/c.so", "ef"}},
               .frames = {{app, 100}, {app, 200}, named(library, 100, by_exports, "read"), {library, 300}},
               .samples = {window(1, 0, "1"), window(1, 1, "1"), window(2, 0, "2"), window(2, 1, "2")}};
  for (const uint32_t time : {midnight - 10, midnight}) {
    rows.stacks.push_back({time, "web", 11, 0, {app, app}, {100, 200}, {0, 0}});
    rows.stacks.push_back({time, "web", 12, 1, {app, library}, {100, 100}, {0, 1}});
  }
  rows.stacks.push_back({midnight, "cron", 13, 0, {library}, {300}, {0}});
  SampleRow other = window(1, 1, "1");
  other.executable = "cron";
  other.stacks = {13};
  other.counts = {100};
  SampleRow loss = window(1, 1, "1");
  loss.executable = loss.cgroup = "";
  loss.stacks = {};
  loss.counts = {};
  loss.lost = 5;
  rows.samples.insert(rows.samples.end(), {other, loss});
  return rows;
}

std::string joined(std::vector<std::string> lines) {
  std::ranges::sort(lines);
  std::string text;
  for (const std::string& line : lines) text += (text.empty() ? "" : ", ") + line;
  return text;
}

std::string counts(Store& store, const Query& query) {
  Totals totals = store.add_up(query);
  std::map<std::string, uint64_t> sums;
  for (const auto& [place, slot] : totals.counts.slots()) {
    const Series& series = place.second;
    for (const auto& [stack, count] : slot.cells)
      sums[fmt::format("{}@{} {}=", series.executable, series.frequency_hz, totals.counts.keys().all()[stack])] +=
          count;
  }
  for (const Watch& watch : totals.watches.all) sums["~lost "] += watch.lost;
  std::vector<std::string> lines;
  for (const auto& [name, sum] : sums) {
    if (sum > 0) lines.push_back(name + std::to_string(sum));
  }
  return joined(lines);
}

template <class Row>
std::string as_set(const std::vector<Row>& rows) {
  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const Row& row : rows) lines.push_back(encode<Row>({row}));
  return joined(lines);
}

// The stacks that were counted, with neither time nor executable.
std::vector<StackRow> stacks_of(Totals totals) {
  const std::vector<profile::Stack> tree = totals.stacks.take_stacks();
  std::vector<StackRow> rows;
  for (const StackTree::Entry& entry : totals.stacks.find(totals.counts.keys())) {
    StackRow& row = rows.emplace_back(StackRow{.key = entry.key, .ending = static_cast<uint8_t>(entry.ending)});
    for (profile::StackId id = entry.stack; id != profile::no_id; id = tree[id].callers) {
      row.modules.insert(row.modules.begin(), totals.stacks.frames()[tree[id].frame].module);
      row.offsets.insert(row.offsets.begin(), totals.stacks.frames()[tree[id].frame].offset);
      row.methods.insert(row.methods.begin(), static_cast<uint8_t>(tree[id].method));
    }
  }
  return rows;
}

void expect_known_totals(Store& store) {
  EXPECT_EQ(counts(store, {}), "cron@99 13=100, web@99 11=4, web@99 12=40, ~lost 5");
  EXPECT_EQ(counts(store, {.to = midnight}), "web@99 11=2, web@99 12=20");
  EXPECT_EQ(counts(store, {.from = midnight, .where = {{"version", {"2", "3"}}}}), "web@99 11=1, web@99 12=10");
  EXPECT_EQ(counts(store, {.where = {{"executable", {"cron"}}, {"cgroup", {"/a"}}, {"host", {"host1"}}}}),
            "cron@99 13=100, ~lost 5");
  EXPECT_EQ(counts(store, {.where = {{"absent", {""}}}}), "");
  EXPECT_EQ(counts(store, {.where = {{"service", {}}}}), "");
  EXPECT_EQ(counts(store, {.from = midnight + 1}), "");

  std::vector<std::string> holdings;
  for (const auto& [key, value, samples, first, last] : store.list({}))
    holdings.push_back(fmt::format("{}={} {} {}s", key, value, samples, last - first));
  EXPECT_EQ(joined(holdings),
            "cgroup=/a 144 20s, executable=cron 100 10s, executable=web 44 20s, host=host1 122 20s, "
            "host=host2 22 20s, service=shop 144 20s, version=1 122 20s, version=2 22 20s");
}

void expect_only_what_a_query_leads_to(Store& store) {
  const Rows rows = known_rows();
  const Totals totals = store.add_up({.from = midnight, .where = {{"executable", {"web"}}}});
  EXPECT_EQ(as_set(stacks_of(totals)), as_set<StackRow>({{0, "", 11, 0, {app, app}, {100, 200}, {0, 0}},
                                                         {0, "", 12, 1, {app, library}, {100, 100}, {0, 1}}}));
  EXPECT_EQ(as_set(totals.frames), as_set<FrameRow>({rows.frames[0], rows.frames[1], rows.frames[2]}));
  EXPECT_EQ(as_set(totals.modules), as_set(rows.modules));
  EXPECT_EQ(totals.counts.first_bin(), midnight);
  EXPECT_EQ(totals.counts.last_bin(), midnight);
  EXPECT_EQ(store.add_up({}).stacks.frames().size(), 4);
}

void expect_the_best_names_to_stay(ClickHouse& store) {
  const auto unfinished = [&] {
    std::vector<std::string> lines;
    for (const auto& [module, has_unnamed] : store.unfinished_modules())
      lines.push_back(fmt::format("{} {}", module.path, has_unnamed));
    return joined(lines);
  };
  const Rows rows = known_rows();
  EXPECT_EQ(unfinished(), "/bin/web true, /lib/c.so true");
  EXPECT_EQ(as_set(store.frames_below(library, by_exports)), as_set<FrameRow>({rows.frames[3]}));
  const std::vector<FrameRow> names = {named(app, 100, final, "main"), named(app, 200, final, "work"),
                                       named(library, 100, by_symbols, "read64"),
                                       named(library, 300, by_symbols, "poll")};
  store.add_names(names);
  store.add(rows);
  EXPECT_EQ(unfinished(), "/lib/c.so false");
  EXPECT_EQ(as_set(store.frames_below(library, final)), as_set<FrameRow>({names[2], names[3]}));
  EXPECT_EQ(store.frames_below(app, final).size(), 0);
  EXPECT_EQ(as_set(store.add_up({}).frames), as_set(names));
}

void expect_any_bytes_to_stay_data(ClickHouse& store) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  const std::vector<std::string> texts = {"') OR 1 = 1 --", "\\", "a\0b"s, "a\0c"s, "a", "{x:String}`\"", every_byte};
  constexpr uint32_t time = midnight + 86'400;
  Rows rows;
  for (const std::string& text : texts) {
    const auto number = static_cast<uint32_t>(rows.samples.size() + 1);
    rows.stacks.push_back({time, text, number, 0, {app}, {100}, {0}});
    rows.samples.push_back({time, 10'000, 7, 0, text, text, text, {text}, {text}, 99, 0, {number}, {number}});
  }
  store.add(rows);
  for (const SampleRow& row : rows.samples) {
    for (const std::string& key : {"executable"s, row.label_keys[0]}) {
      const Query query = {.where = {{key, {row.host}}}, .by = key};
      EXPECT_EQ(counts(store, query), fmt::format("{}@99 {}={}", row.host, row.stacks[0], row.counts[0]));
      Totals totals = store.add_up(query);
      EXPECT_EQ(totals.counts.slots().begin()->first.second.group, row.host);
      EXPECT_EQ(stacks_of(totals).at(0).offsets.size(), 1);
    }
  }
  EXPECT_EQ(store.list({.from = time}).size(), 4 * texts.size());
}

// With more bytes than arrive at once.
void expect_many_programs_to_add_up(ClickHouse& store) {
  constexpr uint32_t time = midnight + (2 * 86'400);
  constexpr size_t depth = 10'000;
  Rows rows;
  std::vector<std::string> expected;
  std::vector<StackRow> stacks;
  for (uint32_t key = 1; key <= 20; ++key) {
    const std::string name = std::to_string(key);
    StackRow& stack = stacks.emplace_back(StackRow{0, "", key, 0, std::vector(depth, app),
                                                   std::vector<uint64_t>(depth, 100), std::vector<uint8_t>(depth)});
    stack.offsets[depth - key] = 200;
    rows.stacks.push_back({time, name, key, 0, stack.modules, stack.offsets, stack.methods});
    rows.samples.push_back({time, 10'000, 7, 0, "host", name, "/", {}, {}, 99, 0, {key}, {key}});
    expected.push_back(fmt::format("{0}@99 {0}={0}", key));
  }
  store.add(rows);
  EXPECT_EQ(counts(store, {.from = time}), joined(expected));
  EXPECT_TRUE(as_set(stacks_of(store.add_up({.from = time}))) == as_set(stacks));
}

// `on_each_shard` runs a command on the tables that hold the rows, whose name replaces the braces.
void expect_a_right_store(ClickHouse& store, const std::function<void(const std::string&)>& on_each_shard) {
  on_each_shard("SYSTEM STOP MERGES {}");
  const Rows rows = known_rows();
  store.add({.samples = {rows.samples[0], rows.samples[3], rows.samples[0]}});
  store.add(rows);
  store.add(rows);
  store.add({.stacks = rows.stacks, .samples = {rows.samples[5], rows.samples[2], rows.samples[1]}});
  expect_known_totals(store);
  expect_only_what_a_query_leads_to(store);
  expect_the_best_names_to_stay(store);
  on_each_shard("SYSTEM START MERGES {}");
  on_each_shard("OPTIMIZE TABLE {} FINAL");
  expect_known_totals(store);
  EXPECT_EQ(store.frames_below(app, final).size(), 0);
  expect_any_bytes_to_stay_data(store);
  expect_many_programs_to_add_up(store);
}

void on_tables(const std::string& url, const std::string& command, const std::string& database, const char* suffix) {
  for (const char* table : {"frames", "stacks", "samples"}) {
    test::output_of({"curl", "--silent", "--fail-with-body", "--data-binary", "@-", url},
                    {.input = fmt::format(fmt::runtime(command), database + "." + table + suffix)});
  }
}

// As in a store of the first release, on whose shards the table of waits is made one after another.
void expect_waits_to_need_every_shard(const test::ClickHouseCluster& cluster) {
  for (const ClickHouseServer& shard : cluster.shards) {
    ClickHouse::open(shard.url() + "/old?cluster=two")->create();
    shard.ask("DROP TABLE old.waits");
    shard.ask("DROP TABLE old.waits_local");
  }
  const auto open = [&](size_t shard) { return ClickHouse::open(cluster.shards.at(shard).url() + "/old"); };
  const auto has_waits = [&] {
    Connection connection(Address::parse(cluster.shards[0].url() + "/old"), {});
    return require_schema(connection);
  };
  const auto agent = open(0);
  for (const uint64_t number : {1, 2}) {
    EXPECT_THAT(failure_of([&] { agent->add({.waits = {window(number, 0, "1")}}); }),
                HasSubstr("--create`, and for a cluster run it against each shard"));
  }
  EXPECT_EQ(cluster.shards[0].ask("SELECT count() FROM old.waits_local"), "0\n");
  EXPECT_FALSE(has_waits());
  for (const size_t shard : {0, 1}) {
    open(shard)->add(known_rows());
    EXPECT_EQ(counts(*open(shard), {}), "cron@99 13=100, web@99 11=4, web@99 12=40, ~lost 5");
  }

  ClickHouse::open(cluster.shards[1].url() + "/old?cluster=two")->create();
  agent->add({.waits = {window(1, 0, "1"), window(2, 0, "1")}});
  EXPECT_TRUE(has_waits());
  EXPECT_EQ(cluster.shards[1].ask("SELECT count() FROM old.waits"), "2\n");
}

TEST(ClickHouse, ManualShowsTheSqlForAReplica) {
  const auto plain = [](std::string sql) {
    RE2::GlobalReplace(&sql, R"([\s`]+)", "");
    return sql;
  };
  std::string made;
  for (const Definition& definition : define_schema({"unspool", "main", Replica{1, "a1:9000"}}, true))
    made += definition.sql + ";";
  std::string shown;
  ASSERT_TRUE(RE2::PartialMatch(test::contents_of(test::source_path("docs/clickhouse.md")),
                                "(?s)```sql\nCREATE DATABASE IF NOT EXISTS unspool;(.*?)```", &shown));
  EXPECT_EQ(plain(shown), plain(made));
}

TEST(ClickHouse, OneServerCountsEachRowOnce) {
  ClickHouseServer server;
  server.start();
  const auto store = ClickHouse::open(server.url() + "/a%60%3B%20'b%5C");
  const std::string database = R"(`a\`; 'b\\`)";
  const std::string databases = server.ask("SHOW DATABASES");
  EXPECT_THAT(failure_of([&] { store->add_up({}); }), HasSubstr("has no schema"));
  EXPECT_THAT(failure_of([&] { store->list({}); }), HasSubstr("has no schema"));
  EXPECT_THAT(failure_of([&] { store->unfinished_modules(); }), HasSubstr("has no schema"));
  EXPECT_EQ(server.ask("SHOW DATABASES"), databases);

  store->create();
  EXPECT_EQ(counts(*store, {}), "");
  expect_a_right_store(*store, [&](const std::string& command) { on_tables(server.url(), command, database, ""); });

  on_tables(server.url(), "DROP TABLE {}", database, "");
  EXPECT_THAT(failure_of([&] { store->add(known_rows()); }), HasSubstr("--create"));
  store->add(known_rows());
  server.ask("ALTER TABLE " + database + ".samples DROP PARTITION 20241003");
  EXPECT_EQ(counts(*store, {}), "cron@99 13=100, web@99 11=2, web@99 12=20, ~lost 5");

  server.ask("CREATE DATABASE newer");
  server.ask("CREATE VIEW newer.schema_version AS SELECT toUInt32(2) AS version, '' AS cluster");
  const auto newer = ClickHouse::open(server.url() + "/newer");
  EXPECT_THAT(failure_of([&] { newer->add(known_rows()); }), HasSubstr("use a newer unspool"));
  EXPECT_THAT(failure_of([&] { newer->add_up({}); }), HasSubstr("use a newer unspool"));
  EXPECT_EQ(server.ask("SHOW TABLES FROM newer"), "schema_version\n");

  server.ask("CREATE TABLE default.samples (x UInt8) ENGINE = Memory");
  EXPECT_THAT(failure_of([&] { ClickHouse::open(server.url() + "/default")->create(); }), HasSubstr("did not make"));
}

TEST(ClickHouse, TwoShardsCountEachRowOnce) {
  test::ClickHouseCluster cluster;
  ClickHouseServer& first = cluster.shards[0];
  ClickHouseServer& second = cluster.shards[1];
  const auto create = [](const std::string& url) { return failure_of([&] { ClickHouse::open(url)->create(); }); };
  EXPECT_THAT(create(first.url() + "?cluster=x'"), HasSubstr("knows no cluster x'"));
  EXPECT_THAT(create(first.url() + "?cluster=mirrored"), HasSubstr("has no ZooKeeper"));
  EXPECT_EQ(create(first.url() + "/single"), "no failure");
  EXPECT_THAT(create(first.url() + "/single?cluster=two"), HasSubstr("made for one server"));

  EXPECT_EQ(create(first.url() + "?cluster=two"), "no failure");
  const auto store = ClickHouse::open(first.url());
  EXPECT_THAT(failure_of([&] { store->add(known_rows()); }), HasSubstr("--create"));
  EXPECT_THAT(failure_of([&] { store->add_up({}); }), HasSubstr("--create"));
  EXPECT_EQ(create(second.url() + "?cluster=two"), "no failure");

  // The same rows arrive through both shards.
  ClickHouse::open(second.url())->add(known_rows());
  expect_a_right_store(*store, [&](const std::string& command) {
    for (const ClickHouseServer& shard : cluster.shards) on_tables(shard.url(), command, "unspool", "_local");
  });
  EXPECT_EQ(first.ask("SELECT DISTINCT agent FROM unspool.samples_local"), "2\n");
  EXPECT_EQ(second.ask("SELECT count() FROM unspool.samples_local WHERE agent = 1"), "4\n");

  expect_waits_to_need_every_shard(cluster);

  second.kill();
  EXPECT_THAT(failure_of([&] { store->add_up({}); }), HasSubstr("every shard must be up"));
  EXPECT_NE(failure_of([&] { store->add(known_rows()); }), "no failure");
}

// scripts/check-chdb names a server of today's ClickHouse, with the cluster `own` of itself alone.
TEST(ClickHouse, DISABLED_GivenServerCountsEachRowOnce) {
  const char* given = std::getenv("UNSPOOL_TEST_SERVER");
  ASSERT_NE(given, nullptr);
  const std::string url = given;
  for (const bool is_cluster : {false, true}) {
    SCOPED_TRACE(is_cluster ? "cluster" : "one server");
    const auto store = ClickHouse::open(url + (is_cluster ? "/many?cluster=own" : "/one"));
    store->create();
    expect_a_right_store(*store, [&](const std::string& command) {
      on_tables(url, command, is_cluster ? "many" : "one", is_cluster ? "_local" : "");
    });
  }
}

TEST(ClickHouse, ChecksCertificatesAndKeepsCredentialsSecret) {
  ClickHouseServer server;
  const std::string url = server.enable_https();
  server.start();
  const auto add = [&] { return failure_of([&] { ClickHouse::open(url)->add(known_rows()); }); };
  EXPECT_THAT(add(), HasSubstr("SSL_CERT_FILE"));

  setenv("SSL_CERT_FILE", server.certificate().c_str(), 1);
  setenv("UNSPOOL_USER", "writer", 1);
  setenv("UNSPOOL_PASSWORD", "hunter2", 1);
  EXPECT_THAT(add(), AllOf(HasSubstr("refuses the credentials"), Not(HasSubstr("hunter2")), Not(HasSubstr("writer"))));
  setenv("UNSPOOL_PASSWORD", ClickHouseServer::password, 1);
  EXPECT_EQ(add(), "no failure");

  const test::TempFolder folder;
  setenv("UNSPOOL_PASSWORD_FILE", (folder / "password").c_str(), 1);
  EXPECT_THAT(add(), HasSubstr("not both"));
  unsetenv("UNSPOOL_PASSWORD");
  EXPECT_THAT(add(), HasSubstr("cannot read the file"));
  folder.write("password", ClickHouseServer::password + "\n"s);
  setenv("UNSPOOL_USER", "reader", 1);
  EXPECT_THAT(add(), HasSubstr("give UNSPOOL_USER that right"));
  expect_known_totals(*ClickHouse::open(url));
  for (const char* name : {"SSL_CERT_FILE", "UNSPOOL_USER", "UNSPOOL_PASSWORD_FILE"}) unsetenv(name);
}

TEST(ClickHouse, RefusesABadUrlWithoutRepeatingIt) {
  for (const char* url :
       {"http://me:secret@127.0.0.1", "http://me:secret/x@127.0.0.1", "http://127.0.0.1?password=secret"})
    EXPECT_THAT(failure_of([&] { ClickHouse::open(url); }), AllOf(HasSubstr("UNSPOOL_USER"), Not(HasSubstr("secret"))));
  for (const char* url :
       {"http://127.0.0.1:secret", "ftp://127.0.0.1/secret", "http:///secret", "http://[::1/secret",
        "http://127.0.0.1/a/secret", "http://127.0.0.1/secret%2", "http://127.0.0.1#secret",
        "http://127.0.0.1?cluster=a&key=secret", "http://127.0.0.1?cluster=", "http://127.0.0.1:65536"})
    EXPECT_THAT(failure_of([&] { ClickHouse::open(url); }), AllOf(HasSubstr("write http"), Not(HasSubstr("secret"))));
  EXPECT_EQ(ClickHouse::open("https://[::1]:8443/?cluster=a")->name(), "https://[::1]:8443/unspool");
}

TEST(ClickHouse, StopsWaitingForASilentServerWhenAsked) {
  setenv("no_proxy", "*", 1);
  const test::Listener silent;
  int questions = 0;
  const auto store = ClickHouse::open(silent.url(), [&] { return ++questions > 4; });
  EXPECT_THAT(failure_of([&] { store->create(); }), HasSubstr("cut short"));
}

}  // namespace
}  // namespace unspool::store
