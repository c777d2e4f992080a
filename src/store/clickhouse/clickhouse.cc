#include "store/clickhouse/clickhouse.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "store/clickhouse/conditions.h"
#include "store/clickhouse/schema.h"
#include "store/clickhouse/select.h"
#include "store/clickhouse/sums.h"
#include "store/fleet/packed_stack.h"
#include "store/fleet/row_binary.h"

namespace unspool::store {
namespace {

struct LowestLevel {
  uint64_t module = 0;
  uint8_t level = unnamed;

  static void visit(auto& row, auto&& visit) { visit(row.module, row.level); }
};

// Even after FINAL, a frame may be on two shards, if shards have been added.
void keep_best(std::vector<FrameRow>& frames) {
  const auto place = [](const FrameRow& frame) { return std::pair(frame.module, frame.offset); };
  std::ranges::sort(frames, {}, [&](const FrameRow& frame) { return std::pair(place(frame), -frame.level); });
  frames.erase(std::ranges::unique(frames, {}, place).begin(), frames.end());
}

class Client final : public ClickHouse {
 public:
  Client(Address address, std::function<bool()> should_stop)
      : connection_(std::move(address), std::move(should_stop)) {}

  std::string name() const override { return connection_.address().url(); }

  void create() override { create_schema(connection_, true); }

  void add(const Rows& rows) override {
    // After a failure the server may be another one, or have lost the schema.
    // An agent that has no waits needs no right to add their table.
    const Known needed = rows.waits.empty() ? Known::without_waits : Known::whole;
    const Known known = std::exchange(schema_, Known::nothing);
    if (known < needed) create_schema(connection_, needed == Known::whole);
    if (known < needed && needed == Known::whole) require_waits_everywhere(connection_);
    insert(modules_table, rows.modules);
    insert(frames_table, rows.frames);
    std::vector<PackedStack> stacks(rows.stacks.size());
    std::ranges::transform(rows.stacks, stacks.begin(), pack);
    insert(stacks_table, stacks);
    insert(waits_table, rows.waits);
    insert(samples_table, rows.samples);
    schema_ = std::max(known, needed);
  }

  Totals add_up(const Query& query) override {
    Totals totals = fetch_sums(connection_, query, require_schema(connection_));
    add_frames_and_modules(totals);
    return totals;
  }

  // For a label of the cgroup's path, the server gives the key after a '=', and the path.
  std::vector<Holding> list(const Query& query) override {
    require_schema(connection_);
    const Conditions conditions(connection_, query, false);
    const std::string unset_keys =
        fmt::format("arrayFilter(name -> NOT has(label_keys, name), ['{}'])", fmt::join(CgroupLabels::keys, "', '"));
    const std::string sql = fmt::format(
        "SELECT k, v, sum(n), min(first_time), max(last_time) FROM ("
        "SELECT host, executable, cgroup, label_keys, label_values, sum(arraySum(counts)) AS n, "
        "min(time) AS first_time, toUInt32(max(time + intDiv(duration_ms + 999, 1000))) AS last_time "
        "FROM {0} FINAL PREWHERE {1} WHERE notEmpty(counts) GROUP BY host, executable, cgroup, label_keys, "
        "label_values) "
        "ARRAY JOIN arrayConcat(['host', 'executable', 'cgroup'], label_keys, "
        "arrayMap(unset -> concat('=', unset), {2})) AS k, "
        "arrayConcat([host, executable, cgroup], label_values, arrayMap(unset -> cgroup, {2})) AS v GROUP BY k, v",
        table(samples_table), conditions.all(), unset_keys);
    Holdings holdings;
    for_each_row<Holding>(connection_, sql, conditions.tables, [&](Holding& holding) {
      if (holding.key.starts_with('=')) {
        const CgroupLabels labels(holding.value);
        const std::string* value = labels.find(holding.key.erase(0, 1));
        if (value == nullptr || value->empty()) return;
        holding.value = *value;
      }
      holdings.add(holding);
    });
    return holdings.list();
  }

  std::vector<UnfinishedModule> unfinished_modules() override {
    require_schema(connection_);
    std::vector<uint64_t> keys;
    std::unordered_set<uint64_t> with_unnamed_frames;
    for (const auto& [module, level] : select<LowestLevel>(
             connection_, fmt::format("SELECT module, min(level) FROM {} FINAL WHERE level < {} GROUP BY module",
                                      table(frames_table), static_cast<int>(final)))) {
      keys.push_back(module);
      if (level == unnamed) with_unnamed_frames.insert(module);
    }
    std::vector<UnfinishedModule> unfinished;
    for (const ModuleRow& module : modules(keys))
      unfinished.push_back({module, with_unnamed_frames.contains(module.key)});
    return unfinished;
  }

  std::vector<FrameRow> frames_below(uint64_t module, Level level) override {
    std::vector<FrameRow> frames = select<FrameRow>(
        connection_,
        fmt::format("SELECT {0} FROM {1} FINAL WHERE module = {2} AND level < {3} "
                    "AND offset GLOBAL NOT IN (SELECT offset FROM {1} WHERE module = {2} AND level >= {3})",
                    frames_table.column_names(), table(frames_table), module, static_cast<int>(level)));
    keep_best(frames);
    return frames;
  }

  void add_names(const std::vector<FrameRow>& frames) override { insert(frames_table, frames); }

 private:
  enum class Known : uint8_t { nothing, without_waits, whole };

  std::string table(const Table& table) const { return connection_.table(table.name); }

  template <class Row>
  void insert(const Table& table, const std::vector<Row>& rows) {
    connection_.insert(table.name, table.column_names(), encode(rows));
  }

  void add_frames_and_modules(Totals& totals) {
    if (totals.stacks.frames().empty()) return;
    std::set<uint64_t> keys;
    SentTable wanted = {"wanted_frames", "module UInt64, offset UInt64"};
    for (const auto& [module, offset] : totals.stacks.frames()) {
      keys.insert(module);
      row_binary::write(wanted.rows, module);
      row_binary::write(wanted.rows, offset);
    }
    totals.frames = select<FrameRow>(connection_,
                                     fmt::format("SELECT {} FROM {} PREWHERE (module, offset) IN wanted_frames",
                                                 frames_table.column_names(), table(frames_table)),
                                     {wanted});
    keep_best(totals.frames);
    totals.modules = modules({keys.begin(), keys.end()});
  }

  std::vector<ModuleRow> modules(const std::vector<uint64_t>& keys) {
    if (keys.empty()) return {};
    return select<ModuleRow>(connection_,
                             fmt::format("SELECT {} FROM {} WHERE key IN wanted_modules LIMIT 1 BY key",
                                         modules_table.column_names(), table(modules_table)),
                             {sent_table("wanted_modules", "key UInt64", keys)});
  }

  Connection connection_;
  Known schema_ = Known::nothing;
};

}  // namespace

std::unique_ptr<ClickHouse> ClickHouse::open(const std::string& url, std::function<bool()> should_stop) {
  return std::make_unique<Client>(Address::parse(url), std::move(should_stop));
}

}  // namespace unspool::store
