// A random fleet's windows go into each kind of store. Reports of it must equal plain sums over those windows.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <numeric>
#include <random>

#include "harness/files.h"
#include "profile/labels.h"
#include "profile/query/time_axis.h"
#include "store/agent_file/local_store.h"
#include "store/clickhouse/clickhouse.h"
#include "store/clickhouse_server.h"
#include "store/fleet/totals.h"
#include "support/clock.h"

namespace unspool::store {
namespace {

using LabelMap = std::map<std::string, std::string>;
using Sums = std::map<std::string, uint64_t>;

constexpr uint32_t noon = (20'000 * 86'400) + (12 * 3600);
const std::string some_id = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
const std::string some_uid = "7c1f3a52-90be-4d6e-8a07-5b2e91c4d0f3";

const std::vector<LabelMap> known_cgroups = {
    {{"cgroup", "/"}},
    {{"cgroup", "/system.slice/web.service"}, {"unit", "web.service"}},
    {{"cgroup", "/system.slice/web.service/workers"}, {"unit", "web.service"}},
    {{"cgroup", "/system.slice/web.service2"}},
    {{"cgroup", "/kubepods/burstable/pod" + some_uid + "/" + some_id}, {"pod", some_uid}, {"container", some_id}}};

class RandomFleet {
 public:
  // Host 0 has a label that a cgroup's path could give too. Host 1 is always idle, and every host has gaps.
  RandomFleet(uint32_t hosts, uint32_t windows) {
    for (uint32_t number = 0; number < windows; ++number) {
      for (uint32_t host = 0; host < hosts; ++host) {
        if (number % 7 == 5 || random_() % 9 == 0) continue;
        SampleRow row = {.time = noon - 60 + (10 * number),
                         .duration_ms = 10'000,
                         .agent = host,
                         .window = number,
                         .host = "h" + std::to_string(host),
                         .label_keys = {host == 0 ? "pod" : "zone"},
                         .label_values = {host % 2 == 0 ? "a" : "b"},
                         .frequency_hz = host % 3 == 0 ? 50U : 100U,
                         .lost = random_() % 3};
        Rows& rows = windows_.emplace_back(Rows{.samples = {row}});
        if (host == 1) continue;
        add_rows(row, rows, false);
        if (host < 4) add_rows(row, rows, true);
      }
    }
  }

  const std::vector<Rows>& windows() const { return windows_; }

  Rows all_rows() const {
    Rows all;
    for (const Rows& rows : windows_) {
      all.stacks.insert(all.stacks.end(), rows.stacks.begin(), rows.stacks.end());
      all.samples.insert(all.samples.end(), rows.samples.begin(), rows.samples.end());
      all.waits.insert(all.waits.end(), rows.waits.begin(), rows.waits.end());
    }
    return all;
  }

  void expect_right_answers(Store& store) const {
    using Is = std::function<bool(LabelMap&)>;
    const std::vector<std::pair<Query, Is>> cases = {
        {{}, [](LabelMap&) { return true; }},
        {{.from = noon, .to = noon + 20, .by = "host"}, [](LabelMap&) { return true; }},
        {{.where = {{"zone", {"b"}}}, .by = "unit"}, [](LabelMap& is) { return is["zone"] == "b"; }},
        {{.where = {{"cgroup", {"/system.slice/web.service/"}}}, .by = "cgroup"},
         [](LabelMap& is) { return is["unit"] == "web.service"; }},
        {{.where = {{"cgroup", {"/"}}}, .by = "pod"}, [](LabelMap&) { return true; }},
        {{.where = {{"pod", {some_uid}}}, .by = "zone"}, [](LabelMap& is) { return is["pod"] == some_uid; }},
        {{.where = {{"pod", {"a"}}}, .by = "container"}, [](LabelMap& is) { return is["host"] == "h0"; }},
        {{.where = {{"container", {some_id.substr(0, 12)}}, {"executable", {"web"}}}},
         [](LabelMap& is) { return is["container"] == some_id && is["executable"] == "web"; }},
        {{.where = {{"unit", {"web", "none"}}}, .by = "executable"},
         [](LabelMap& is) { return is["unit"] == "web.service"; }}};
    for (const auto& [query, is_wanted] : cases) {
      SCOPED_TRACE(testing::PrintToString(query.where) + " by " + query.by);
      expect_right_profile(make_profile(store.add_up(query), query), query, is_wanted);
    }
    EXPECT_TRUE(store.add_up({.where = {{"unit", {"we"}}}}).counts.empty());

    Sums expected;
    for (const SampleRow& row : all_rows().samples) {
      if (row.stacks.empty()) continue;
      for (const auto& [key, value] : labels_of(row))
        expected[fmt::format("{}={}", key, value)] += std::accumulate(row.counts.begin(), row.counts.end(), 0U);
    }
    Sums listed;
    for (const Holding& holding : store.list({})) listed[holding.key + "=" + holding.value] = holding.samples;
    EXPECT_EQ(listed, expected);
  }

 private:
  // A stack has one frame, whose offset is its key.
  void add_rows(SampleRow row, Rows& rows, bool is_wait) {
    row.lost = 0;
    for (const char* executable : {"web", "cron"}) {
      row.executable = executable;
      row.cgroup = known_cgroups[random_() % known_cgroups.size()].at("cgroup");
      row.stacks = {1 + (random_() % 3), 4 + (random_() % 3)};
      row.counts = {static_cast<uint32_t>(1 + (random_() % 50)), 1};
      for (const uint64_t key : row.stacks) rows.stacks.push_back({row.time, executable, key, 0, {1}, {key}, {0}});
      (is_wait ? rows.waits : rows.samples).push_back(row);
    }
  }

  static LabelMap labels_of(const SampleRow& row) {
    LabelMap labels = {{"host", row.host}, {"executable", row.executable}, {row.label_keys[0], row.label_values[0]}};
    for (const LabelMap& cgroup : known_cgroups) {
      if (cgroup.at("cgroup") == row.cgroup) labels.insert(cgroup.begin(), cgroup.end());
    }
    return labels;
  }

  void expect_right_profile(const profile::Profile& profile, const Query& query,
                            const std::function<bool(LabelMap&)>& is_wanted) const {
    const auto name = [](uint64_t time, const std::string& executable, bool is_wait, uint64_t key,
                         const std::string& group) {
      return fmt::format("{} {} {} {} {}", time, executable, is_wait, key, group);
    };
    const auto for_each_wanted = [&](const auto& take) {
      for (const Rows& rows : windows_) {
        for (const bool is_wait : {false, true}) {
          for (const SampleRow& row : is_wait ? rows.waits : rows.samples) {
            LabelMap labels = labels_of(row);
            if (row.time >= query.from && row.time < query.to && is_wanted(labels))
              take(row, is_wait, labels[query.by]);
          }
        }
      }
    };
    Sums expected;
    std::set<std::string> hosts;
    for_each_wanted([&](const SampleRow& row, bool is_wait, const std::string& group) {
      if (!row.stacks.empty() || !query.where.contains("cgroup")) hosts.insert(row.host);
      for (size_t i = 0; i < row.stacks.size(); ++i)
        expected[name(row.time, row.executable, is_wait, row.stacks[i], group)] +=
            row.counts[i] * (second / row.frequency_hz);
    });
    ASSERT_FALSE(expected.empty());
    Sums found;
    const profile::LabelReader group(profile, {query.by, profile::Unit::text});
    for (const profile::Sample& sample : profile.samples) {
      const std::optional<uint64_t> value = group.of(sample);
      found[name((profile.run.start_unix_ns + sample.time_ns) / second, profile.threads[sample.thread].name,
                 profile.run.events[sample.event].kind == profile::Event::Kind::wait,
                 profile.frames[profile.stacks.at(sample.stack).frame].offset, value ? profile.strings[*value] : "")] +=
          sample.weight;
    }
    EXPECT_EQ(found, expected);

    const profile::Coverage& coverage = profile.run.coverage.value();
    std::vector<uint64_t> host_ns(coverage.bins.size());
    std::vector<uint64_t> wait_ns(coverage.bins.size());
    uint64_t lost = 0;
    for (const Rows& rows : windows_) {
      const SampleRow& row = rows.samples[0];
      if (row.time < query.from || row.time >= query.to || !hosts.contains(row.host)) continue;
      const size_t bin = ((row.time * second) - profile.run.start_unix_ns) / coverage.bin_ns;
      host_ns.at(bin) += 10 * second;
      if (!rows.waits.empty()) wait_ns[bin] += 10 * second;
      lost += row.lost;
    }
    EXPECT_EQ(coverage.hosts, hosts.size());
    EXPECT_EQ(profile.run.lost, lost);
    for (size_t bin = 0; bin < host_ns.size(); ++bin) {
      EXPECT_THAT(coverage.bins[bin], testing::FieldsAre(std::min(host_ns[bin], 10 * second), host_ns[bin])) << bin;
      EXPECT_EQ(profile.run.wait_coverage ? profile.run.wait_coverage->bins.at(bin).host_ns : 0, wait_ns[bin]) << bin;
    }
  }

  std::mt19937 random_{1};
  std::vector<Rows> windows_;
};

TEST(FleetQuery, AnAgentsFileGivesThePlainSums) {
  const RandomFleet fleet(5, 20);
  const test::TempFolder folder;
  const LocalStore::Claim claim(folder / "agent.db");
  LocalStore store(folder / "agent.db", Database::Access::write, {});
  LocalStore::Dropped dropped;
  for (const Rows& rows : fleet.windows()) store.append(rows, true, {UINT64_MAX}, dropped);
  fleet.expect_right_answers(store);
}

// With many hosts, the servers add up.
void expect_right_answers_of(const std::vector<std::string>& shards, const char* cluster) {
  for (const auto& [database, fleet] :
       {std::pair("/few_hosts", RandomFleet(5, 20)), {"/many_hosts", RandomFleet(280, 8)}}) {
    SCOPED_TRACE(database);
    for (const std::string& shard : shards) ClickHouse::open(shard + database + "?cluster=" + cluster)->create();
    const auto store = ClickHouse::open(shards[0] + database);
    store->add(fleet.all_rows());
    store->add(fleet.windows()[0]);
    fleet.expect_right_answers(*store);
  }
}

TEST(FleetQuery, TwoShardsGiveThePlainSumsOfFewHostsAndOfMany) {
  const test::ClickHouseCluster cluster;
  expect_right_answers_of({cluster.shards[0].url(), cluster.shards[1].url()}, "two");
}

// scripts/check-chdb names a server of today's ClickHouse.
TEST(FleetQuery, DISABLED_GivenServerGivesThePlainSums) {
  const char* url = std::getenv("UNSPOOL_TEST_SERVER");
  ASSERT_NE(url, nullptr);
  expect_right_answers_of({url}, "own");
}

TEST(Counts, WidenTheirBinsAndLoseNothing) {
  const auto add_windows = [](Counts counts, uint32_t windows, uint32_t duration_ms) {
    for (uint32_t window = 0; window < windows; ++window) {
      std::vector<uint64_t> stacks(2000);
      std::iota(stacks.begin(), stacks.end(), window % 2);
      stacks.resize(windows > 400 ? 1 : stacks.size());
      counts.include_window(noon + (10 * window), duration_ms);
      counts.add({}, noon + (10 * window), stacks, std::vector<uint32_t>(stacks.size(), 3));
    }
    counts.merge();
    uint64_t sum = 0;
    for (const auto& [place, slot] : counts.slots()) {
      EXPECT_EQ(place.first % counts.bin_seconds(), 0);
      for (const Counts::Cell& cell : slot.cells) sum += cell.count;
    }
    EXPECT_EQ(sum, uint64_t{windows} * (windows > 400 ? 3 : 6000));
    return counts.bin_seconds();
  };
  EXPECT_EQ(add_windows({}, 100, 10'000), 10);
  EXPECT_EQ(add_windows({}, 100, 10'003), 20);
  EXPECT_EQ(add_windows({}, 8640, 10'000), 600);
  EXPECT_EQ(add_windows(Counts(50'000), 100, 10'000), 60);
}

TEST(Coverage, CountsAHostOnceAndReachesOutToTheRangeAskedFor) {
  Counts counts;
  counts.include_window(noon, 60'000);
  // Two agents on one host, a restart on another, and windows shorter than a second on a third.
  const Watches watches = {{{"a", 1, noon, 20'000},
                            {"a", 2, noon, 20'000},
                            {"b", 3, noon + 10, 5'000},
                            {"b", 4, noon + 25, 5'000},
                            {"c", 5, noon + 40, 500},
                            {"c", 5, noon + 40, 500}}};
  profile::Run run;
  set_coverage(run, counts, watches, noon - 150, noon + 61);
  EXPECT_EQ(run.start_unix_ns, (noon - 120) * second);
  using testing::FieldsAre;
  EXPECT_THAT(run.coverage.value().bins, testing::ElementsAre(FieldsAre(0, 0), FieldsAre(0, 0),
                                                              FieldsAre(26 * second, 31 * second), FieldsAre(0, 0)));
  set_coverage(run, counts, watches, 1, 0);
  EXPECT_EQ(run.coverage.value().bins.size(), Counts::most_bins);
  EXPECT_EQ(run.sampled_from_unix_ns(), noon * second);
  EXPECT_EQ(run.duration_ns, 40'500 * millisecond);
}

TEST(Coverage, GivesEachSteadyHostItsCoreHoweverItsWindowsLie) {
  using Windows = std::vector<std::pair<uint32_t, uint32_t>>;  // each host's first start, and their length
  for (const Windows& hosts :
       {Windows{{0, 10}, {0, 10}, {0, 10}, {9, 10}}, {{0, 10}, {0, 15}}, {{3, 7}, {1, 20}, {8, 9}}}) {
    Totals totals;
    for (uint32_t host = 0; host < hosts.size(); ++host) {
      const auto [offset, length] = hosts[host];
      for (uint32_t time = noon + offset; time < noon + 600; time += length) {
        totals.counts.include_window(time, 1000 * length);
        totals.counts.add({"busy", 100}, time, {1}, std::vector<uint32_t>{100 * length});
        totals.watches.all.push_back({std::to_string(host), host, time, uint64_t{1000} * length});
      }
    }
    const profile::Profile profile = make_profile(std::move(totals));
    const profile::Load cores = measure_load(profile.run, profile.samples, profile::Event::Kind::cpu_time);
    ASSERT_GE(cores.size(), 30);
    for (size_t bin = 1; bin < cores.size(); ++bin)
      EXPECT_NEAR(cores[bin].value(), static_cast<double>(hosts.size()), 1e-6) << bin;
  }
}

TEST(CgroupLabels, AreReadFromThePathsOfCommonRuntimes) {
  std::string slice_uid = some_uid;
  std::ranges::replace(slice_uid, '-', '_');
  const std::string slice = "kubepods-burstable-pod" + slice_uid + ".slice";
  const std::string scope = "cri-containerd-" + some_id + ".scope";
  for (const auto& [path, container, pod, unit] : std::vector<std::array<std::string, 4>>{
           {"/", "", "", ""},
           {"/user.slice/user-1000.slice/user@1000.service/app.slice/a.service/x", "", "", "a.service"},
           {"/docker/" + some_id, some_id, "", ""},
           {"/system.slice/docker-" + some_id + ".scope", some_id, "", "docker-" + some_id + ".scope"},
           {fmt::format("/kubepods.slice/kubepods-burstable.slice/{}/{}", slice, scope), some_id, some_uid, scope},
           {fmt::format("/system.slice/containerd.service/{}:cri-containerd:{}", slice, some_id), some_id, some_uid,
            "containerd.service"},
           {fmt::format("/kubepods/pod{}/crio-conmon-{}", some_uid, some_id), "", some_uid, ""},
           {"/machine.slice/libpod-" + some_id + ".scope/container", some_id, "", "libpod-" + some_id + ".scope"},
           {"/lxc.payload.db/system.slice/cron.service", "db", "", "cron.service"},
           {"/podcast/" + some_id + "0", "", "", ""}}) {
    const CgroupLabels labels(path);
    EXPECT_EQ(std::tie(labels.container, labels.pod, labels.unit), std::tie(container, pod, unit)) << path;
  }
}

}  // namespace
}  // namespace unspool::store
