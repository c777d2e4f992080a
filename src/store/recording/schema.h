#pragma once

// The layout of a recording. docs/recording.md explains each column.

#include <cstdint>

namespace unspool::store::schema {

constexpr uint32_t application_id = 0x556e7370;  // "Unsp"
constexpr uint32_t version = 2;

// A sample adds a chain of stacks, each called by the one before. One row for each would take 16 bytes, most of them
// SQLite's own, so a chain is stored as one `branches` row at about 7 bytes a stack, and `stacks` is a view. For
// the same reason, the labels of a sample are one JSON array, with an element for each key.
constexpr const char* tables = R"(
CREATE TABLE run (target TEXT, engine TEXT, event TEXT, frequency_hz INTEGER, start_unix_ns INTEGER,
                  duration_ns INTEGER, lost INTEGER);
CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE events (id INTEGER PRIMARY KEY, name TEXT, kind TEXT, unit TEXT, period INTEGER, frequency_hz INTEGER);
CREATE TABLE methods (id INTEGER PRIMARY KEY, name TEXT, found_by TEXT, is_late INTEGER);
CREATE TABLE endings (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE modules (id INTEGER PRIMARY KEY, kind TEXT, path TEXT, build_id TEXT);
CREATE TABLE segments (module INTEGER REFERENCES modules, offset INTEGER, size INTEGER, address INTEGER);
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT);
CREATE TABLE functions (id INTEGER PRIMARY KEY, module INTEGER REFERENCES modules, name TEXT, symbol TEXT,
                        file INTEGER REFERENCES files, line INTEGER);
CREATE TABLE places (id INTEGER PRIMARY KEY, function INTEGER REFERENCES functions, file INTEGER REFERENCES files,
                     line INTEGER, discriminator INTEGER, inlined_at INTEGER REFERENCES places);
CREATE TABLE frames (id INTEGER PRIMARY KEY, module INTEGER REFERENCES modules, offset INTEGER,
                     function INTEGER REFERENCES functions, place INTEGER REFERENCES places, kind TEXT,
                     generation INTEGER);
CREATE TABLE branches (first_stack INTEGER PRIMARY KEY, callers INTEGER, frames TEXT, methods TEXT);
CREATE TABLE threads (id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, name TEXT, executable TEXT, command TEXT);
CREATE TABLE label_keys (id INTEGER PRIMARY KEY, name TEXT, unit TEXT);
CREATE TABLE strings (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE samples (time_us INTEGER, thread INTEGER REFERENCES threads, stack INTEGER,
                      ending INTEGER REFERENCES endings, count INTEGER, event INTEGER REFERENCES events, weight INTEGER,
                      labels TEXT);
CREATE TABLE trace (slower_than_ns INTEGER, overhead_ns INTEGER, has_times INTEGER);
CREATE TABLE traced (id INTEGER PRIMARY KEY, name TEXT, calls INTEGER, returned INTEGER, left_by_tail_call INTEGER,
                     total_ns INTEGER, longest_ns INTEGER);
CREATE TABLE histograms (traced INTEGER REFERENCES traced, from_ns INTEGER, below_ns INTEGER, count INTEGER);
CREATE TABLE memory (time_us INTEGER, blocks INTEGER, mappings INTEGER, resident INTEGER);
CREATE VIEW stacks (id, callers, frame, method) AS
  SELECT CAST(first_stack + key AS INTEGER), CAST(iif(key = 0, callers, first_stack + key - 1) AS INTEGER),
         CAST(value AS INTEGER), CAST(unicode(substr(methods, key + 1, 1)) - unicode('0') AS INTEGER)
  FROM branches, json_each(branches.frames);
CREATE VIEW labels (sample, key, value) AS
  SELECT samples.rowid, name, iif(unit = 'text', (SELECT text FROM strings WHERE strings.id = value), value)
  FROM samples, json_each(samples.labels) JOIN label_keys ON label_keys.id = json_each.key WHERE value NOT NULL;
CREATE VIEW calls (sample, traced, duration_ns, off_cpu_ns) AS
  SELECT sample, CAST(max(iif(key = 'traced', value, NULL)) AS INTEGER),
         CAST(max(iif(key = 'duration', value, NULL)) AS INTEGER),
         CAST(max(iif(key = 'off_cpu', value, NULL)) AS INTEGER)
  FROM labels GROUP BY sample HAVING max(key = 'traced');
)";

}  // namespace unspool::store::schema
