#pragma once

// What a store holds, on one machine or for a fleet. Keys are hashes of content, so hosts agree on them without asking,
// and any row may be added any number of times: it counts once.

#include <cstdint>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace unspool::store {

struct ModuleRow {
  uint64_t key = 0;
  uint8_t kind = 0;  // a profile::ModuleKind
  std::string path;  // on one of the hosts that have it
  std::string build_id;
  std::vector<uint64_t> segment_offsets;
  std::vector<uint64_t> segment_sizes;
  std::vector<uint64_t> segment_addresses;

  // The columns, in order.
  static void visit(auto& row, auto&& visit) {
    visit(row.key, row.kind, row.path, row.build_id, row.segment_offsets, row.segment_sizes, row.segment_addresses);
  }
};

// How good a frame's names are. Of two rows for one frame, the one with the higher level counts.
enum Level : uint8_t { unnamed, by_exports, by_symbols, final };

// Its lists are equally long: the function that was really called, then the calls inlined in it.
struct FrameRow {
  uint64_t module = 0;
  uint64_t offset = 0;
  uint8_t level = unnamed;
  std::vector<std::string> functions;
  std::vector<std::string> symbols;
  std::vector<std::string> files;
  std::vector<uint32_t> lines;
  std::vector<uint32_t> discriminators;
  std::vector<std::string> declaration_files;
  std::vector<uint32_t> declaration_lines;

  static void visit(auto& row, auto&& visit) {
    visit(row.module, row.offset, row.level, row.functions, row.symbols, row.files, row.lines, row.discriminators,
          row.declaration_files, row.declaration_lines);
  }
};

// An agent emits a stack again in each UTC hour in which it occurs, so old days can be dropped whole.
struct StackRow {
  uint32_t time = 0;  // of the window that emitted it
  std::string executable;
  uint64_t key = 0;
  uint8_t ending = 0;
  std::vector<uint64_t> modules;  // these three are from the outermost frame
  std::vector<uint64_t> offsets;
  std::vector<uint8_t> methods;

  static void visit(auto& row, auto&& visit) {
    visit(row.time, row.executable, row.key, row.ending, row.modules, row.offsets, row.methods);
  }
};

// The samples of one executable in one cgroup during one window. Agent, window, executable and cgroup identify it.
// A row with no executable, no cgroup and no stacks says that the agent ran, and what it has lost. The first release
// wrote one only for a loss. Among the waits, such a row says that they were recorded.
struct SampleRow {
  uint32_t time = 0;  // of the window's start, in Unix seconds
  uint32_t duration_ms = 0;
  uint64_t agent = 0;   // chosen at random as it starts
  uint32_t window = 0;  // counted from then
  std::string host;
  std::string executable;  // its file name
  std::string cgroup;
  std::vector<std::string> label_keys;
  std::vector<std::string> label_values;
  uint32_t frequency_hz = 0;
  uint64_t lost = 0;
  std::vector<uint64_t> stacks;
  std::vector<uint32_t> counts;

  static void visit(auto& row, auto&& visit) {
    visit(row.time, row.duration_ms, row.agent, row.window, row.host, row.executable, row.cgroup, row.label_keys,
          row.label_values, row.frequency_hz, row.lost, row.stacks, row.counts);
  }
};

struct Rows {
  std::vector<ModuleRow> modules;
  std::vector<FrameRow> frames;
  std::vector<StackRow> stacks;
  std::vector<SampleRow> samples;
  std::vector<SampleRow> waits;  // a count is one period off the CPU, at the row's frequency
};

}  // namespace unspool::store
