#pragma once

// What `check` has to say about one file.

#include <cstdint>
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

}  // namespace unspool::check
