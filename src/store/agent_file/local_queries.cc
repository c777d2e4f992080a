#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_set>

#include "store/agent_file/local_schema.h"

namespace unspool::store {
namespace {

// Gives all statements one view of the store, while its agent goes on.
class Snapshot {
 public:
  explicit Snapshot(Database& database) : database_(database) { database.execute("BEGIN"); }
  ~Snapshot() { database_.try_execute("ROLLBACK"); }

 private:
  Database& database_;
};

}  // namespace

// Calls take(window, rows) for each window of an agent that matches. Only the samples and waits are filled in.
void LocalStore::for_each_window(const Query& query, const auto& take) {
  const char* waits = number("PRAGMA user_version") == 1 ? "NULL" : "waits";
  Statement windows(database_,
                    fmt::format("SELECT id, samples, {} FROM windows WHERE time >= ? AND time < ?", waits).c_str());
  const auto read = [&](int column) {
    std::vector<SampleRow> rows = decode<SampleRow>(unpack(windows, column));
    for (const SampleRow& row : rows) {
      if (row.label_keys.size() != row.label_values.size() || row.stacks.size() != row.counts.size())
        database_.fail_as_damaged("a window's lists differ in length");
    }
    return rows;
  };
  for (bool has_row = windows.query(query.from, query.to); has_row; has_row = windows.next_row()) {
    const Rows rows = {.samples = read(1), .waits = read(2)};
    if (!rows.samples.empty() && RowLabels::agent_matches(rows.samples[0], query))
      take(windows.integer(0).value_or(0), rows);
  }
}

void LocalStore::update_from_names(FrameRow& frame, Statement& names) {
  if (names.query(frame.module, frame.offset))
    decode<FrameRow>(names.text(0), [&](FrameRow& row) { frame = std::move(row); });
}

Totals LocalStore::add_up(const Query& query) {
  const Snapshot snapshot(database_);
  Totals totals;
  RowLabels labels;
  std::set<std::string> hosts;
  uint64_t first = INT64_MAX;
  uint64_t last = 0;
  for_each_window(query, [&](uint64_t window, const Rows& rows) {
    first = std::min(first, window);
    last = std::max(last, window);
    const SampleRow& any = rows.samples[0];
    totals.counts.include_window(any.time, any.duration_ms);
    Watch& watch = totals.watches.all.emplace_back(Watch{any.host, any.agent, any.time, any.duration_ms});
    if (!rows.waits.empty()) totals.watches.of_waits.push_back(watch);
    for (const bool is_wait : {false, true}) {
      for (const SampleRow& row : is_wait ? rows.waits : rows.samples) {
        watch.lost += is_wait ? 0 : row.lost;
        if (!labels.process_matches(row, query)) continue;
        hosts.insert(row.host);
        const Series series = {row.executable, row.frequency_hz, is_wait, labels.find(row, query.by)};
        totals.counts.add(series, row.time, row.stacks, row.counts);
      }
    }
  });
  totals.watches.keep_hosts(hosts);

  std::vector<bool> has_stack(totals.counts.keys().all().size());
  first = number("SELECT min(id) FROM windows WHERE chapter = (SELECT chapter FROM windows WHERE id = ?)", first)
              .value_or(first);
  for_each<StackRow>("stacks", first, last, [&](const StackRow& row) {
    const std::optional<uint32_t> number = totals.counts.keys().find(row.key);
    if (!number || has_stack[*number]) return;
    has_stack[*number] = true;
    totals.stacks.add(pack(row));
  });
  std::map<uint64_t, std::unordered_set<uint64_t>> offsets;  // by module
  for (const auto& [module, offset] : totals.stacks.frames()) offsets[module].insert(offset);
  Statement names(database_, "SELECT frame FROM names WHERE module = ? AND offset = ?");
  for_each<FrameRow>("frames", first, last, [&](FrameRow& row) {
    const auto module = offsets.find(row.module);
    if (module == offsets.end() || module->second.erase(row.offset) == 0) return;
    update_from_names(row, names);
    totals.frames.push_back(std::move(row));
  });
  for_each<ModuleRow>("modules", first, last, [&](ModuleRow& row) {
    if (offsets.erase(row.key) != 0) totals.modules.push_back(std::move(row));
  });
  return totals;
}

std::vector<Holding> LocalStore::list(const Query& query) {
  const Snapshot snapshot(database_);
  RowLabels labels;
  Holdings holdings;
  for_each_window(query, [&](uint64_t /*window*/, const Rows& rows) {
    for (const SampleRow& row : rows.samples) {
      if (row.stacks.empty() || !labels.process_matches(row, query)) continue;
      const uint64_t samples = std::accumulate(row.counts.begin(), row.counts.end(), uint64_t{0});
      labels.for_each(row, [&](std::string_view key, const std::string& value) {
        holdings.add({std::string(key), value, samples, row.time, row.time + ((row.duration_ms + 999) / 1000)});
      });
    }
  });
  return holdings.list();
}

std::vector<UnfinishedModule> LocalStore::unfinished_modules() {
  const Snapshot snapshot(database_);
  std::map<uint64_t, std::unordered_set<uint64_t>> offsets;  // by module
  for_each<FrameRow>("frames", 0, INT64_MAX, [&](const FrameRow& row) {
    if (row.level != final) offsets[row.module].insert(row.offset);
  });
  std::set<uint64_t> half_named;
  for (Statement names(database_, "SELECT module, offset, level FROM names"); names.next_row();) {
    const uint64_t module = names.integer(0).value_or(0);
    offsets[module].erase(names.integer(1).value_or(0));
    if (names.integer(2) != final) half_named.insert(module);
  }
  std::vector<UnfinishedModule> modules;
  for_each<ModuleRow>("modules", 0, INT64_MAX, [&](ModuleRow& row) {
    const auto entry = offsets.extract(row.key);
    if (!entry) return;
    const bool has_unnamed_frames = !entry.mapped().empty();
    if (has_unnamed_frames || half_named.contains(row.key)) modules.push_back({std::move(row), has_unnamed_frames});
  });
  return modules;
}

std::vector<FrameRow> LocalStore::frames_below(uint64_t module, Level level) {
  const Snapshot snapshot(database_);
  Statement names(database_, "SELECT frame FROM names WHERE module = ? AND offset = ?");
  std::unordered_set<uint64_t> seen;
  std::vector<FrameRow> frames;
  for_each<FrameRow>("frames", 0, INT64_MAX, [&](FrameRow& row) {
    if (row.module != module || !seen.insert(row.offset).second) return;
    update_from_names(row, names);
    if (row.level < level) frames.push_back(std::move(row));
  });
  return frames;
}

void LocalStore::add_names(const std::vector<FrameRow>& frames) {
  database_.transact([&] {
    Statement insert(database_,
                     "INSERT INTO names VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
                     "SET level = excluded.level, frame = excluded.frame WHERE excluded.level > level");
    for (const FrameRow& row : frames) insert.run(row.module, row.offset, row.level, Blob{encode(std::vector{row})});
  });
}

}  // namespace unspool::store
