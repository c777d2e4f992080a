#pragma once

// A whole .sframe section: one table from GNU ld, or its inputs' unsorted tables in a row from other linkers.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/flow/function_table.h"
#include "unwind/tables/sframe.h"

namespace unspool::flow {

struct SframeTables {
  std::vector<SframeTable> tables;
  std::optional<std::string> ignored;  // why the rest of the section is not read, as a sentence
};

// Reads headers only.
SframeTables read_sframe_tables(const Region& section, uint16_t machine);

// The functions of all the tables, less those that are empty, damaged or outside the image's code.
class SframeFunctions final : public FunctionTable {
 public:
  SframeFunctions(const ElfImage& image, const Region& section, uint16_t machine);

  const SframeTable& table_of(const Function& function) const { return tables_[function.key >> 32]; }
  static uint32_t number_of(const Function& function) { return static_cast<uint32_t>(function.key); }
  SframeFunction fields_of(const Function& function) const;

  TableError find_row(uint64_t address, Row& row) const;

  void read_rows(const Function& function, FunctionRows& rows) const override;
  bool read_first_row(const Function& function, Row& row) const override;

 private:
  void add_functions(const ElfImage& image, uint64_t max_bytes);

  std::vector<SframeTable> tables_;
};

}  // namespace unspool::flow
