#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "store/fleet/counts.h"
#include "store/fleet/coverage.h"
#include "store/fleet/query.h"
#include "store/fleet/rows.h"
#include "store/fleet/stack_tree.h"

namespace unspool::store {

struct Totals {
  Counts counts;
  StackTree stacks;              // that those lead to
  std::vector<FrameRow> frames;  // of those stacks, each once and at its best
  std::vector<ModuleRow> modules;
  // Of the agents that match. Where the query chooses among processes, only on the hosts that have samples of them.
  Watches watches;
};

// One value of a column or a label that a query could ask for.
struct Holding {
  std::string key;
  std::string value;
  uint64_t samples = 0;
  uint32_t first = 0;
  uint32_t last = 0;

  static void visit(auto& row, auto&& visit) { visit(row.key, row.value, row.samples, row.first, row.last); }
};

// Adds up those of one key and value.
class Holdings {
 public:
  void add(const Holding& more) {
    const auto [entry, is_new] = all_.try_emplace({more.key, more.value}, more);
    if (is_new) return;
    Holding& sum = entry->second;
    sum.samples += more.samples;
    sum.first = std::min(sum.first, more.first);
    sum.last = std::max(sum.last, more.last);
  }

  std::vector<Holding> list() const {
    std::vector<Holding> holdings;
    holdings.reserve(all_.size());
    for (const auto& [label, holding] : all_) holdings.push_back(holding);
    return holdings;
  }

 private:
  std::map<std::pair<std::string, std::string>, Holding> all_;
};

// A module with frames whose level is not final.
struct UnfinishedModule {
  ModuleRow module;
  bool has_unnamed_frames = false;
};

// For one thread at a time. Everything throws Failure, with the cause and the cure.
class Store {
 public:
  virtual ~Store() = default;

  // For messages. It holds no credential.
  virtual std::string name() const = 0;

  virtual Totals add_up(const Query& query) = 0;
  virtual std::vector<Holding> list(const Query& query) = 0;  // in any order

  virtual std::vector<UnfinishedModule> unfinished_modules() = 0;
  virtual std::vector<FrameRow> frames_below(uint64_t module, Level level) = 0;  // each once and at its best
  virtual void add_names(const std::vector<FrameRow>& frames) = 0;
};

}  // namespace unspool::store
