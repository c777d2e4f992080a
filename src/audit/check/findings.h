#pragma once

// What `check` has to say about each file, and how that is printed.

#include <cstdint>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "binary/flow/function_table.h"

namespace unspool::check {

// The first instruction of a stretch at which a row is untrue.
struct WrongRow {
  uint64_t address = 0;
  uint64_t previous_address = 0;  // of the instruction that led there, or 0
  std::string subject;            // "cfa", "ra" or a register
  std::string declared;
  std::string computed;
  std::string instruction;
  std::string previous_instruction;
};

struct FunctionId : flow::AddressRange {
  const char* table = "";
  std::string name;  // empty if no symbol names it
};

struct Mismatch {
  FunctionId function;
  std::vector<WrongRow> rows;
};

struct Undecided {
  FunctionId function;
  uint64_t address = 0;
  const char* reason = "";
};

struct Overlap {
  FunctionId first;
  FunctionId second;
};

struct FileFindings {
  std::string path;
  std::string error;  // why it could not be checked, if so
  uint64_t agreeing = 0;
  std::vector<Mismatch> mismatches;
  std::vector<Undecided> undecided;
  std::vector<Overlap> overlaps;
  std::vector<FunctionId> uncovered;  // code that no table covers, under the name of its first function
  std::vector<std::string> damage;
};

struct Totals {
  uint64_t files = 0;
  uint64_t agree = 0;
  uint64_t undecided = 0;
  uint64_t mismatch = 0;
  uint64_t faulty_entries = 0;  // that overlap or are damaged

  void add(const FileFindings& file);
};

// Every mismatch, and of the rest at most `max_listed` of each kind.
void print_findings(const FileFindings& file, size_t max_listed, std::FILE* out);
void print_totals(const Totals& totals, std::FILE* out);

void print_findings_json(std::span<const FileFindings> files, const Totals& totals, std::FILE* out);

}  // namespace unspool::check
