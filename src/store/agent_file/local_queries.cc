#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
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

void for_each_label(const SampleRow& row, const auto& take) {
  take("host", row.host);
  take("executable", row.executable);
  take("cgroup", row.cgroup);
  for (size_t i = 0; i < row.label_keys.size(); ++i) take(row.label_keys[i], row.label_values[i]);
}

bool matches(const SampleRow& row, const Query& query) {
  return std::ranges::all_of(query.where, [&](const auto& condition) {
    bool is_met = row.stacks.empty() && (condition.first == "executable" || condition.first == "cgroup");
    for_each_label(row, [&](std::string_view key, const std::string& value) {
      is_met |= key == condition.first && std::ranges::count(condition.second, value) > 0;
    });
    return is_met;
  });
}

void include_window(const SampleRow& row, uint32_t& first, uint32_t& last) {
  first = last == 0 ? row.time : std::min(first, row.time);
  last = std::max(last, row.time + (row.duration_ms + 999) / 1000);
}

}  // namespace

// Calls take(window, row).
void LocalStore::for_each_match(const Query& query, const auto& take) {
  Statement windows(database_, "SELECT id, samples FROM windows WHERE time >= ? AND time < ?");
  for (bool has_row = windows.query(query.from, query.to); has_row; has_row = windows.next_row()) {
    decode<SampleRow>(unpack(windows, 1), [&](const SampleRow& row) {
      if (row.label_keys.size() != row.label_values.size() || row.stacks.size() != row.counts.size()) {
        database_.fail_as_damaged("a window's lists differ in length");
      }
      if (matches(row, query)) take(windows.integer(0).value_or(0), row);
    });
  }
}

void LocalStore::update_from_names(FrameRow& frame, Statement& names) {
  if (names.query(frame.module, frame.offset))
    decode<FrameRow>(names.text(0), [&](FrameRow& row) { frame = std::move(row); });
}

Totals LocalStore::add_up(const Query& query) {
  const Snapshot snapshot(database_);
  Totals totals;
  std::map<std::pair<std::string, uint32_t>, std::map<uint64_t, uint64_t>> counts;
  uint64_t first = INT64_MAX;
  uint64_t last = 0;
  for_each_match(query, [&](uint64_t window, const SampleRow& row) {
    first = std::min(first, window);
    last = std::max(last, window);
    totals.lost += row.lost;
    if (!row.stacks.empty()) include_window(row, totals.first, totals.last);
    std::map<uint64_t, uint64_t>& by_stack = counts[{row.executable, row.frequency_hz}];
    for (size_t i = 0; i < row.stacks.size(); ++i) by_stack[row.stacks[i]] += row.counts[i];
  });
  std::unordered_set<uint64_t> stacks;
  for (const auto& [series, by_stack] : counts) {
    for (const auto& [stack, count] : by_stack) {
      totals.counts.push_back({series.first, series.second, stack, count});
      stacks.insert(stack);
    }
  }

  first = number("SELECT min(id) FROM windows WHERE chapter = (SELECT chapter FROM windows WHERE id = ?)", first)
              .value_or(first);
  for_each<StackRow>("stacks", first, last, [&](const StackRow& row) {
    if (stacks.erase(row.key) != 0) totals.stacks.add(pack(row));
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
  std::map<std::pair<std::string, std::string>, Holding> found;
  for_each_match(query, [&](uint64_t /*window*/, const SampleRow& row) {
    if (row.stacks.empty()) return;
    const uint64_t samples = std::accumulate(row.counts.begin(), row.counts.end(), uint64_t{0});
    for_each_label(row, [&](const std::string& key, const std::string& value) {
      Holding& holding = found.try_emplace({key, value}, Holding{key, value}).first->second;
      holding.samples += samples;
      include_window(row, holding.first, holding.last);
    });
  });
  std::vector<Holding> holdings;
  holdings.reserve(found.size());
  for (auto& [label, holding] : found) holdings.push_back(std::move(holding));
  return holdings;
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
