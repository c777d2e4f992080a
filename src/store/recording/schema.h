#pragma once

// The layout of a recording. docs/recording.md explains each column.

#include <array>
#include <cstdint>
#include <string_view>

#include "profile/profile.h"

namespace unspool::store::schema {

constexpr uint32_t application_id = 0x556e7370;  // "Unsp"
constexpr uint32_t version = 1;

// Indexed by the enumerators' values.
constexpr std::array<std::string_view, 3> module_kinds = {"file", "kernel", "anonymous"};
constexpr std::array<std::string_view, 10> methods = {"dwarf",      "sframe",       "code",   "frame pointer",
                                                      "context",    "signal frame", "kernel", "read late",
                                                      "call chain", "missing"};
constexpr uint32_t ending_count = static_cast<uint32_t>(Ending::not_recorded) + 1;

static_assert(methods.size() == static_cast<size_t>(Method::missing) + 1);
static_assert(methods.size() <= 10, "a branch stores a method as one digit");

// A sample adds a chain of stacks, each called by the one before. One row for each would take 16 bytes, most of them
// SQLite's own, so a chain is stored as one `branches` row at about 7 bytes a stack, and `stacks` is a view.
constexpr const char* tables = R"(
CREATE TABLE run (target TEXT, engine TEXT, event TEXT, frequency_hz INTEGER, start_unix_ns INTEGER,
                  duration_ns INTEGER, lost INTEGER);
CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE methods (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE endings (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE modules (id INTEGER PRIMARY KEY, kind TEXT, path TEXT, build_id TEXT);
CREATE TABLE segments (module INTEGER REFERENCES modules, offset INTEGER, size INTEGER, address INTEGER);
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT);
CREATE TABLE functions (id INTEGER PRIMARY KEY, module INTEGER REFERENCES modules, name TEXT, symbol TEXT,
                        file INTEGER REFERENCES files, line INTEGER);
CREATE TABLE places (id INTEGER PRIMARY KEY, function INTEGER REFERENCES functions, file INTEGER REFERENCES files,
                     line INTEGER, discriminator INTEGER, inlined_at INTEGER REFERENCES places);
CREATE TABLE frames (id INTEGER PRIMARY KEY, module INTEGER REFERENCES modules, offset INTEGER,
                     function INTEGER REFERENCES functions, place INTEGER REFERENCES places);
CREATE TABLE branches (first_stack INTEGER PRIMARY KEY, callers INTEGER, frames TEXT, methods TEXT);
CREATE TABLE threads (id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, name TEXT);
CREATE TABLE samples (time_us INTEGER, thread INTEGER REFERENCES threads, stack INTEGER,
                      ending INTEGER REFERENCES endings, count INTEGER);
CREATE TABLE trace (slower_than_ns INTEGER, overhead_ns INTEGER, has_times INTEGER);
CREATE TABLE traced (id INTEGER PRIMARY KEY, name TEXT, calls INTEGER, returned INTEGER, left_by_tail_call INTEGER,
                     total_ns INTEGER, longest_ns INTEGER);
CREATE TABLE histograms (traced INTEGER REFERENCES traced, from_ns INTEGER, below_ns INTEGER, count INTEGER);
CREATE TABLE calls (sample INTEGER, traced INTEGER REFERENCES traced, duration_ns INTEGER, off_cpu_ns INTEGER);
CREATE VIEW stacks (id, callers, frame, method) AS
  SELECT CAST(first_stack + key AS INTEGER), CAST(iif(key = 0, callers, first_stack + key - 1) AS INTEGER),
         CAST(value AS INTEGER), CAST(substr(methods, key + 1, 1) AS INTEGER)
  FROM branches, json_each(branches.frames);
)";

}  // namespace unspool::store::schema
