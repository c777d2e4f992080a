#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "store/fleet/rows.h"
#include "store/fleet/stack_tree.h"

namespace unspool::store {

// Which samples count: those of the windows that start in [from, to) and have, for every key, one of its values. The
// keys "host", "executable" and "cgroup" are columns, and any other is a label. Keys and values may hold any bytes.
struct Query {
  uint32_t from = 0;
  uint32_t to = UINT32_MAX;
  std::map<std::string, std::vector<std::string>> where;
};

struct StackTotal {
  std::string executable;
  uint32_t frequency_hz = 0;
  uint64_t stack = 0;
  uint64_t count = 0;

  static void visit(auto& row, auto&& visit) { visit(row.executable, row.frequency_hz, row.stack, row.count); }
};

struct Totals {
  std::vector<StackTotal> counts;
  StackTree stacks;              // that those lead to
  std::vector<FrameRow> frames;  // of those stacks, each once and at its best
  std::vector<ModuleRow> modules;
  uint32_t first = 0;  // the start of the earliest window
  uint32_t last = 0;   // the end of the latest
  uint64_t lost = 0;   // by the agents that match, whatever executable or cgroup is asked for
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
