#pragma once

// An unwind table of any format, as a list of functions with rows. It may be read from several threads at once.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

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
  const Function* find(uint64_t address) const {
    const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
    return after != functions_.begin() && after[-1].contains(address) ? &after[-1] : nullptr;
  }

  // Replaces the contents of `rows`.
  virtual void read_rows(const Function& function, FunctionRows& rows) const = 0;
  virtual bool read_first_row(const Function& function, Row& row) const = 0;

 protected:
  explicit FunctionTable(const char* name) : name_(name) {}

  void sort_functions() {
    std::ranges::sort(functions_, {}, [](const Function& function) { return std::pair(function.start, function.end); });
  }

  const char* name_;
  std::vector<Function> functions_;
  std::vector<std::string> damage_;
};

// The entries of a table may add up to this many times its size. Those of a sound one share no bytes.
constexpr uint64_t max_sharing = 8;

const char* name_of(const FrameSection& section);

// A sentence on one entry of a table of any format.
std::string entry_damage(const char* table, uint64_t offset, TableError error);

// Visits the section's FDEs in order, and reports what cannot be read in a sentence each. `size_is_exact` says that a
// section header gave the size, so that what cannot be read at its end is damage.
void list_fdes(const FrameSection& section, bool size_is_exact, const std::function<void(const Fde&)>& visit,
               const std::function<void(const std::string&)>& report);

// `size_is_exact` is as for list_fdes().
std::unique_ptr<FunctionTable> read_dwarf_functions(const FrameSection& section, bool size_is_exact);

}  // namespace unspool::flow
