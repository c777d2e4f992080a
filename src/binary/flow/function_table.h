#pragma once

// An unwind table of any format, as a list of functions with rows. It may be read from several threads at once.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "unwind/bytes/region.h"
#include "unwind/tables/frame_section.h"
#include "unwind/tables/row.h"

namespace unspool::flow {

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  bool contains(uint64_t address) const { return address >= start && address < end; }
  bool operator==(const AddressRange&) const = default;
};

struct RowSpan : AddressRange {
  Row row;
};

struct CallSite : AddressRange {
  uint64_t landing_pad = 0;
};

struct FunctionRows {
  std::vector<RowSpan> rows;         // in order, with no gaps
  std::vector<CallSite> call_sites;  // in order; only those with a landing pad
  TableError error = TableError::none;
  uint64_t bytes_read = 0;  // of tables, to get them
};

class FunctionTable {
 public:
  struct Function : AddressRange {
    uint64_t key = 0;  // what the format finds it by
    // The start of the entry that was written just before it, or 0. A compiler writes a cold part right after its
    // parent.
    uint64_t written_after = 0;
  };

  virtual ~FunctionTable() = default;

  const char* name() const { return name_; }
  const std::vector<Function>& functions() const { return functions_; }  // by start

  // What could not be read, one sentence each.
  const std::vector<std::string>& damage() const { return damage_; }

  // Null if none covers the address.
  const Function* find(uint64_t address) const;

  // Replaces the contents of `rows`.
  virtual void read_rows(const Function& function, FunctionRows& rows) const = 0;
  virtual bool read_first_row(const Function& function, Row& row) const = 0;

 protected:
  explicit FunctionTable(const char* name) : name_(name) {}
  void sort_functions();

  const char* name_;
  std::vector<Function> functions_;
  std::vector<std::string> damage_;
};

// `size_is_exact` is as for list_fdes().
std::unique_ptr<FunctionTable> read_dwarf_functions(const FrameSection& section, bool size_is_exact);

std::unique_ptr<FunctionTable> read_sframe_functions(const ElfImage& image, const Region& section, uint16_t machine);

}  // namespace unspool::flow
