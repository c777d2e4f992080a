#include "store/clickhouse/sums.h"

#include <algorithm>
#include <future>
#include <set>
#include <unordered_set>

#include "store/clickhouse/conditions.h"
#include "store/clickhouse/schema.h"
#include "store/clickhouse/select.h"
#include "store/fleet/packed_stack.h"

namespace unspool::store {
namespace {

// The rows of one executable in the query's hours. Copies of a row count again.
struct Survey {
  std::string executable;
  uint64_t rows = 0;
  uint64_t matching_rows = 0;
  uint64_t rows_of_agents = 0;  // that match, whatever their process. What follows is of those.
  uint32_t first = 0;
  uint32_t last = 0;
  uint32_t longest_ms = 0;

  static void visit(auto& row, auto&& visit) {
    visit(row.executable, row.rows, row.matching_rows, row.rows_of_agents, row.first, row.last, row.longest_ms);
  }
};

// One window or the sum of several. Of its labels, it has what Query::by needs.
template <class Count>
struct CountedRow {
  uint64_t id = 0;  // the same in copies of a window's row; 0 in a sum
  SampleRow labels;
  std::vector<uint64_t> stacks;
  std::vector<Count> counts;

  static void visit(auto& row, auto&& visit) {
    auto& labels = row.labels;
    visit(row.id, labels.time, labels.executable, labels.frequency_hz, labels.host, labels.cgroup, labels.label_keys,
          labels.label_values, row.stacks, row.counts);
  }
};

// Adds a column of the samples up without FINAL. The copies of a row, and the rows of a window, give the same word.
std::string sum_over_windows(const char* column) {
  return fmt::format(
      "arraySum(word -> bitAnd(word, {0}), groupUniqArray(bitOr(bitShiftLeft(toUInt64(window_number), 32), "
      "least(toUInt64({1}), {0}))))",
      UINT32_MAX, column);
}

class Fetch {
 public:
  Fetch(Connection& connection, const Query& query, bool has_waits)
      : connection_(connection), by_(query.by), has_waits_(has_waits), conditions_(connection, query, has_waits) {}

  Totals run() && {
    const std::vector<Survey> surveys = survey();
    if (surveys.empty()) return {};
    // Where most of an executable's rows count, so do most of its stacks, and the server can fetch them all meanwhile.
    std::vector<std::string> executables;
    for (const Survey& survey : surveys) {
      if (!survey.executable.empty() && 2 * survey.matching_rows >= survey.rows)
        executables.push_back(survey.executable);
    }
    std::future<void> counting = std::async(std::launch::async, [&] {
      Connection second = connection_.duplicate();
      count(second, surveys);
    });
    if (!executables.empty()) add_stacks("", {sent_table("wanted_executables", "executable String", executables)});
    counting.get();
    add_missing_stacks();
    totals_.stacks.keep_only(totals_.counts.keys());
    return std::move(totals_);
  }

 private:
  std::string table(bool is_wait) const { return connection_.table((is_wait ? waits_table : samples_table).name); }

  // Windows that come later are left out of all that follows.
  std::vector<Survey> survey() {
    std::vector<Survey> surveys = select<Survey>(
        connection_,
        fmt::format("SELECT executable, count(), countIf(is_of_agent{1}), countIf(({0}) AS is_of_agent) AS n, "
                    "minIf(time, is_of_agent), maxIf(time, is_of_agent), maxIf(duration_ms, is_of_agent) "
                    "FROM {2} WHERE {3} GROUP BY executable HAVING n > 0",
                    conditions_.agents, conditions_.processes, table(false), conditions_.hours),
        conditions_.tables);
    for (const Survey& survey : surveys) {
      for (const uint32_t time : {survey.first, survey.last}) totals_.counts.include_window(time, survey.longest_ms);
    }
    if (!surveys.empty())
      conditions_.agents += fmt::format(" AND time <= {}", std::ranges::max(surveys, {}, &Survey::last).last);
    return surveys;
  }

  // The tool adds up several times faster than the server, which does so only where that spares most of the transfer.
  void count(Connection& connection, const std::vector<Survey>& surveys) {
    constexpr uint64_t most_rows_in_bin = 200;
    const Counts& counts = totals_.counts;
    const uint64_t bins = ((counts.last_bin() - counts.first_bin()) / counts.bin_seconds()) + 1;
    const bool sums_there = std::ranges::any_of(surveys, [&](const Survey& survey) {
      return !survey.executable.empty() && survey.matching_rows > most_rows_in_bin * bins;
    });
    add_watches(connection);
    for (const bool is_wait : {false, true}) {
      if (is_wait && !has_waits_) continue;
      sums_there ? add_counts<uint64_t>(connection, sql_for_sums(is_wait), is_wait)
                 : add_counts<uint32_t>(connection, sql_for_windows(is_wait), is_wait);
    }
    totals_.counts.merge();
  }

  void add_watches(Connection& connection) {
    const uint32_t bin_seconds = totals_.counts.bin_seconds();
    const auto watches_of = [&](bool is_wait) {
      std::vector<Watch> watches = select<Watch>(
          connection,
          fmt::format("SELECT host, agent, min(time), {}, {} FROM {} WHERE {} GROUP BY host, agent, intDiv(time, {})",
                      sum_over_windows("duration_ms"), sum_over_windows("lost"), table(is_wait), conditions_.agents,
                      bin_seconds));
      for (const Watch& watch : watches) totals_.counts.include_window(watch.time, 0);
      return watches;
    };
    totals_.watches.all = watches_of(false);
    if (has_waits_) totals_.watches.of_waits = watches_of(true);
    if (conditions_.processes.empty()) return;
    std::set<std::string> hosts;
    for (const bool is_wait : {false, true}) {
      if (is_wait && !has_waits_) continue;
      for_each_row<Single<std::string>>(
          connection, fmt::format("SELECT DISTINCT host FROM {} WHERE {}", table(is_wait), conditions_.all()),
          conditions_.tables, [&](const Single<std::string>& host) { hosts.insert(host.value); });
    }
    totals_.watches.keep_hosts(hosts);
  }

  // The columns of CountedRow from the executable to the labels' values.
  std::string series_columns() const {
    const bool is_by_column = by_.empty() || by_ == "host" || by_ == "executable" || by_ == "cgroup";
    const auto of_label = [&](const char* list) {
      return is_by_column
                 ? "emptyArrayString()"
                 : fmt::format("arrayFilter((item, name) -> name = {}, {}, label_keys)", sql_string(by_), list);
    };
    return fmt::format("executable, frequency_hz, {} AS by_host, {} AS by_cgroup, {} AS by_keys, {} AS by_values",
                       by_ == "host" ? "host" : "''", is_of_cgroup(by_) ? "cgroup" : "''", of_label("label_keys"),
                       of_label("label_values"));
  }

  std::string sql_for_windows(bool is_wait) const {
    return fmt::format(
        "SELECT cityHash64(agent, window_number, executable, cgroup), time, {}, stacks, counts FROM {} PREWHERE {}",
        series_columns(), table(is_wait), conditions_.all());
  }

  std::string sql_for_sums(bool is_wait) const {
    return fmt::format(
        "SELECT toUInt64(0), {0}, groupArray(stack), groupArray(total) FROM ("
        "SELECT toUInt32(time - time % {1}) AS bin, {2}, stack, sum(n) AS total FROM {3} FINAL "
        "ARRAY JOIN stacks AS stack, counts AS n PREWHERE {4} GROUP BY {0}, stack) GROUP BY {0}",
        "bin, executable, frequency_hz, by_host, by_cgroup, by_keys, by_values", totals_.counts.bin_seconds(),
        series_columns(), table(is_wait), conditions_.all());
  }

  template <class Count>
  void add_counts(Connection& connection, const std::string& sql, bool is_wait) {
    RowLabels labels;
    std::unordered_set<uint64_t> seen;
    for_each_row<CountedRow<Count>>(connection, sql, conditions_.tables, [&](const CountedRow<Count>& row) {
      if (row.id != 0 && !seen.insert(row.id).second) return;
      const SampleRow& own = row.labels;
      require_well_formed(own.label_keys.size() == own.label_values.size(), "sample");
      totals_.counts.add({own.executable, own.frequency_hz, is_wait, labels.find(own, by_)}, own.time, row.stacks,
                         row.counts);
    });
  }

  void add_stacks(const char* condition, const std::vector<SentTable>& tables) {
    for_each_row<PackedStack>(
        connection_,
        fmt::format("SELECT time, '', key, ending, frames FROM {} PREWHERE {} AND executable IN wanted_executables {}",
                    connection_.table(stacks_table.name), conditions_.hours, condition),
        tables, [&](const PackedStack& stack) { totals_.stacks.add(stack); });
  }

  void add_missing_stacks() {
    const std::vector<StackTree::Entry> entries = totals_.stacks.find(totals_.counts.keys());
    const auto is_missing = [](const StackTree::Entry& entry) { return entry.ending == Ending::not_recorded; };
    std::vector<uint64_t> keys;
    for (const StackTree::Entry& entry : entries) {
      if (is_missing(entry)) keys.push_back(entry.key);
    }
    if (keys.empty()) return;
    std::set<std::string> executables;
    for (const auto& [place, slot] : totals_.counts.slots()) {
      if (std::ranges::any_of(slot.cells, [&](const Counts::Cell& cell) { return is_missing(entries[cell.stack]); }))
        executables.insert(place.second.executable);
    }
    add_stacks("AND key IN wanted_stacks LIMIT 1 BY key",
               {sent_table("wanted_executables", "executable String", executables),
                sent_table("wanted_stacks", "key UInt64", keys)});
  }

  Connection& connection_;
  const std::string& by_;
  bool has_waits_;
  Conditions conditions_;
  Totals totals_;
};

}  // namespace

Totals fetch_sums(Connection& connection, const Query& query, bool has_waits) {
  return Fetch(connection, query, has_waits).run();
}

}  // namespace unspool::store
