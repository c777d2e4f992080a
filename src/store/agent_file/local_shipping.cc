// A local store as the spool of its agent's destinations.

#include <algorithm>
#include <map>
#include <unordered_set>

#include "store/agent_file/local_schema.h"
#include "support/numbers.h"

namespace unspool::store {

void LocalStore::set_destination(const std::string& protocol, const std::string& name) {
  uint64_t missed = 0;
  database_.transact([&] {
    const uint64_t dropped = number(
                                 "SELECT coalesce((SELECT min(id) - 1 FROM windows), (SELECT seq FROM sqlite_sequence "
                                 "WHERE name = 'windows'))")
                                 .value_or(0);
    Statement(database_, "DELETE FROM shipping WHERE protocol = ? AND destination <> ?").run(protocol, name);
    Statement(database_, "INSERT INTO shipping SELECT ?2, ?3, ?1 WHERE ?1 NOT IN (SELECT protocol FROM shipping)")
        .run(protocol, name, dropped);
    missed = pass_over(protocol, dropped);
  });
  if (missed > 0) {
    warn_(fmt::format("The store has dropped {} that had not been shipped to {}.", count_of(missed, "window"), name));
  }
  protocols_.insert(protocol);
}

std::optional<uint64_t> LocalStore::take_unshipped(const std::string& protocol, Rows& rows) {
  constexpr uint64_t batch_bytes = 2 << 20;
  Statement windows(database_,
                    "SELECT id, samples, modules, frames, stacks, waits FROM windows "
                    "WHERE id > (SELECT last_window FROM shipping WHERE protocol = ?) ORDER BY id");
  std::optional<uint64_t> last;
  uint64_t bytes = 0;
  const auto take = [&]<class Row>(int column, std::vector<Row>& list) {
    const std::string encoded = unpack(windows, column);
    bytes += encoded.size();
    decode<Row>(encoded, [&](Row& row) { list.push_back(std::move(row)); });
  };
  for (bool has_row = windows.query(protocol); has_row && bytes < batch_bytes; has_row = windows.next_row()) {
    last = windows.integer(0);
    take(1, rows.samples);
    take(2, rows.modules);
    take(3, rows.frames);
    take(4, rows.stacks);
    take(5, rows.waits);
  }
  return last;
}

void LocalStore::mark_shipped(const std::string& protocol, uint64_t last_window) {
  Statement(database_, "UPDATE shipping SET last_window = ? WHERE protocol = ?").run(last_window, protocol);
}

// Gives the number of windows up to this one that were still to be shipped.
uint64_t LocalStore::pass_over(const std::string& protocol, uint64_t last_window) {
  const uint64_t shipped = number("SELECT last_window FROM shipping WHERE protocol = ?", protocol).value_or(0);
  if (shipped >= last_window) return 0;
  mark_shipped(protocol, last_window);
  return last_window - shipped;
}

void LocalStore::pass_over_unshipped(uint64_t last_window, Dropped& dropped) {
  uint64_t missed = 0;
  for (const std::string& protocol : protocols_) missed = std::max(missed, pass_over(protocol, last_window));
  Statement unshipped(database_, "SELECT count(*), sum(count) FROM windows WHERE id > ? AND id <= ?");
  unshipped.query(last_window - missed, last_window);
  dropped.windows += unshipped.integer(0).value_or(0);
  dropped.samples += unshipped.integer(1).value_or(0);
}

uint64_t LocalStore::newest_window() { return number("SELECT max(id) FROM windows").value_or(0); }

std::optional<LocalStore::Window> LocalStore::next_unshipped(const std::string& protocol) {
  Statement next(database_,
                 "SELECT id, chapter, samples, modules, frames, stacks, waits FROM windows "
                 "WHERE id > (SELECT last_window FROM shipping WHERE protocol = ?) ORDER BY id LIMIT 1");
  if (!next.query(protocol)) return std::nullopt;
  Window window = {.id = static_cast<uint64_t>(next.integer(0).value_or(0)),
                   .chapter = static_cast<uint64_t>(next.integer(1).value_or(0)),
                   .rows = {.modules = decode<ModuleRow>(unpack(next, 3)),
                            .frames = decode<FrameRow>(unpack(next, 4)),
                            .stacks = decode<StackRow>(unpack(next, 5)),
                            .samples = decode<SampleRow>(unpack(next, 2)),
                            .waits = decode<SampleRow>(unpack(next, 6))}};
  take_best_names(window.rows.frames);
  return window;
}

Rows LocalStore::gather(const Window& window, size_t enough_stacks) {
  std::unordered_set<uint64_t> stacks;
  uint64_t last = window.id;
  Statement later(database_, "SELECT id, samples, waits, chapter FROM windows WHERE id >= ? ORDER BY id");
  for (bool has_row = later.query(window.id);
       has_row && later.integer(3) == static_cast<int64_t>(window.chapter) && stacks.size() < enough_stacks;
       has_row = later.next_row()) {
    last = later.integer(0).value_or(0);
    for (const int column : {1, 2})
      decode<SampleRow>(unpack(later, column),
                        [&](const SampleRow& row) { stacks.insert(row.stacks.begin(), row.stacks.end()); });
  }

  const uint64_t first = number("SELECT min(id) FROM windows WHERE chapter = ?", window.chapter).value_or(last);
  Rows rows;
  std::map<uint64_t, std::unordered_set<uint64_t>> offsets;  // by module
  for_each<StackRow>("stacks", first, last, [&](StackRow& row) {
    if (stacks.erase(row.key) == 0) return;
    require_well_formed(have_size(row.modules.size(), row.offsets), "stack");
    for (size_t i = 0; i < row.modules.size(); ++i) offsets[row.modules[i]].insert(row.offsets[i]);
    rows.stacks.push_back(std::move(row));
  });
  for (const uint64_t key : stacks)
    rows.stacks.push_back({.key = key, .ending = static_cast<uint8_t>(Ending::not_recorded)});
  for_each<FrameRow>("frames", first, last, [&](FrameRow& row) {
    const auto module = offsets.find(row.module);
    if (module != offsets.end() && module->second.erase(row.offset) != 0) rows.frames.push_back(std::move(row));
  });
  for_each<ModuleRow>("modules", first, last, [&](ModuleRow& row) {
    if (offsets.erase(row.key) != 0) rows.modules.push_back(std::move(row));
  });
  take_best_names(rows.frames);
  return rows;
}

void LocalStore::take_best_names(std::vector<FrameRow>& frames) {
  if (!number("SELECT 1 FROM names LIMIT 1")) return;
  Statement names(database_, "SELECT frame FROM names WHERE module = ? AND offset = ?");
  for (FrameRow& frame : frames) update_from_names(frame, names);
}

}  // namespace unspool::store
