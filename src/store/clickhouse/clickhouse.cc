#include "store/clickhouse/clickhouse.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "store/clickhouse/schema.h"
#include "store/fleet/packed_stack.h"
#include "store/fleet/row_binary.h"

namespace unspool::store {
namespace {

constexpr uint32_t hour = 3600;
constexpr std::string_view window_end = "toUInt32(max(time + intDiv(duration_ms + 999, 1000)))";

// The windows of one executable at one rate.
struct Series {
  std::string executable;
  uint32_t frequency_hz = 0;
  uint32_t first = 0;
  uint32_t last = 0;

  static void visit(auto& row, auto&& visit) { visit(row.executable, row.frequency_hz, row.first, row.last); }
};

struct StackCount {
  uint64_t stack = 0;
  uint64_t count = 0;

  static void visit(auto& row, auto&& visit) { visit(row.stack, row.count); }
};

struct Loss {
  uint64_t samples = 0;

  static void visit(auto& row, auto&& visit) { visit(row.samples); }
};

struct LowestLevel {
  uint64_t module = 0;
  uint8_t level = unnamed;

  static void visit(auto& row, auto&& visit) { visit(row.module, row.level); }
};

// In the words of the sorting key, so that the index is used.
std::string in_hours_of(const Query& query) {
  return fmt::format("intDiv(time, {0}) >= {1} AND intDiv(time, {0}) <= {2}", hour, query.from / hour,
                     (std::max(query.to, 1U) - 1) / hour);
}

// Copies of a sample row are alike, so this may go in PREWHERE, which comes before FINAL and spares the large columns.
std::string matching(const Query& query) {
  std::string sql = fmt::format("{} AND time >= {} AND time < {}", in_hours_of(query), query.from, query.to);
  for (const auto& [key, values] : query.where) {
    std::string list;
    for (const std::string& value : values) list += (list.empty() ? "" : ", ") + sql_string(value);
    if (values.empty()) {
      sql += " AND time < 0";
    } else if (key == "host" || key == "executable" || key == "cgroup") {
      sql += fmt::format(" AND {} IN ({})", key, list);
    } else {
      sql += fmt::format(" AND has(label_keys, {0}) AND label_values[indexOf(label_keys, {0})] IN ({1})",
                         sql_string(key), list);
    }
  }
  return sql;
}

SentTable sent_table(const char* name, const char* column, const auto& values) {
  SentTable table = {name, column};
  for (const auto& value : values) row_binary::write(table.rows, value);
  return table;
}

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
    require_schema(connection_);
    Totals totals;
    const std::vector<Series> all_series = select<Series>(
        fmt::format("SELECT executable, frequency_hz, min(time), {} FROM {} WHERE {} GROUP BY executable, frequency_hz",
                    window_end, table(samples_table), matching(query)));
    totals.counts = count_stacks(all_series, query);
    totals.lost = lost_by_agents(query);
    if (totals.counts.empty()) return totals;
    totals.first = std::ranges::min(all_series, {}, &Series::first).first;
    totals.last = std::ranges::max(all_series, {}, &Series::last).last;
    add_stacks(totals, query);
    add_frames_and_modules(totals);
    return totals;
  }

  std::vector<Holding> list(const Query& query) override {
    require_schema(connection_);
    return select<Holding>(
        fmt::format("SELECT k, v, sum(n), min(first_time), max(last_time) FROM ("
                    "SELECT host, executable, cgroup, label_keys, label_values, sum(arraySum(counts)) AS n, "
                    "min(time) AS first_time, {} AS last_time FROM {} FINAL PREWHERE {} WHERE notEmpty(counts) "
                    "GROUP BY host, executable, cgroup, label_keys, label_values) "
                    "ARRAY JOIN arrayConcat(['host', 'executable', 'cgroup'], label_keys) AS k, "
                    "arrayConcat([host, executable, cgroup], label_values) AS v GROUP BY k, v",
                    window_end, table(samples_table), matching(query)));
  }

  std::vector<UnfinishedModule> unfinished_modules() override {
    require_schema(connection_);
    std::vector<uint64_t> keys;
    std::unordered_set<uint64_t> with_unnamed_frames;
    for (const auto& [module, level] :
         select<LowestLevel>(fmt::format("SELECT module, min(level) FROM {} FINAL WHERE level < {} GROUP BY module",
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

  // Calls `take` with each row as it arrives.
  template <class Row>
  void for_each(const std::string& sql, const std::vector<SentTable>& tables, const auto& take) {
    std::string unread;
    connection_.select(sql, tables, [&](std::string_view piece) {
      unread += piece;
      unread.erase(0, unread.size() - decode_whole_rows<Row>(unread, take).size());
    });
    decode<Row>(unread, take);
  }

  template <class Row>
  std::vector<Row> select(const std::string& sql, const std::vector<SentTable>& tables = {}) {
    std::vector<Row> rows;
    for_each<Row>(sql, tables, [&](Row& row) { rows.push_back(std::move(row)); });
    return rows;
  }

  // The server groups by one number at half the cost of three columns, which for a few series is worth a query each.
  std::vector<StackTotal> count_stacks(const std::vector<Series>& all_series, Query query) {
    constexpr size_t most_asked_apart = 16;
    const auto sum_by = [&](std::string_view columns, const std::string& condition) {
      return fmt::format(
          "SELECT {0}, sum(n) FROM {1} FINAL ARRAY JOIN stacks AS stack, counts AS n PREWHERE {2} GROUP BY {0}",
          columns, table(samples_table), condition);
    };
    if (all_series.size() > most_asked_apart) {
      return select<StackTotal>(sum_by("executable, frequency_hz, stack", matching(query)));
    }
    std::vector<StackTotal> totals;
    for (const Series& series : all_series) {
      query.where["executable"] = {series.executable};
      const std::string condition = fmt::format("{} AND frequency_hz = {}", matching(query), series.frequency_hz);
      for_each<StackCount>(sum_by("stack", condition), {}, [&](const StackCount& row) {
        totals.push_back({series.executable, series.frequency_hz, row.stack, row.count});
      });
    }
    return totals;
  }

  uint64_t lost_by_agents(Query query) {
    query.where.erase("cgroup");
    query.where["executable"] = {""};
    const auto losses =
        select<Loss>(fmt::format("SELECT sum(lost) FROM {} FINAL PREWHERE {}", table(samples_table), matching(query)));
    return losses.empty() ? 0 : losses.front().samples;
  }

  void add_stacks(Totals& totals, const Query& query) {
    std::set<std::string> executables;
    std::vector<uint64_t> keys;
    for (const StackTotal& total : totals.counts) {
      executables.insert(total.executable);
      keys.push_back(total.stack);
    }
    for_each<PackedStack>(
        fmt::format("SELECT {} FROM {} PREWHERE {} AND executable IN wanted_executables AND key IN wanted_stacks "
                    "LIMIT 1 BY key",
                    stacks_table.column_names(), table(stacks_table), in_hours_of(query)),
        {sent_table("wanted_executables", "executable String", executables),
         sent_table("wanted_stacks", "key UInt64", keys)},
        [&](const PackedStack& stack) { totals.stacks.add(stack); });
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
    totals.frames = select<FrameRow>(fmt::format("SELECT {} FROM {} PREWHERE (module, offset) IN wanted_frames",
                                                 frames_table.column_names(), table(frames_table)),
                                     {wanted});
    keep_best(totals.frames);
    totals.modules = modules({keys.begin(), keys.end()});
  }

  std::vector<ModuleRow> modules(const std::vector<uint64_t>& keys) {
    if (keys.empty()) return {};
    return select<ModuleRow>(fmt::format("SELECT {} FROM {} WHERE key IN wanted_modules LIMIT 1 BY key",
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
