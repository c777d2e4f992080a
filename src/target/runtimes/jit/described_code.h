#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "unwind/table_lookup.h"
#include "unwind/tables/frame_section.h"

namespace unspool::target::jit {

// Generated functions that have come with a table or a copy of their instructions, by address.
class DescribedCode {
 public:
  struct Function {
    uint64_t start = 0;
    uint64_t end = 0;
    Region instructions;
    Region eh_frame;
    std::optional<uint64_t> fde;        // its offset. Its addresses count from the function's start, whatever it says.
    std::shared_ptr<const void> owner;  // of the bytes
  };

  // It removes those that it overlaps, and says whether there were any.
  bool add(Function function);
  void remove(uint64_t start) { functions_.erase(start); }

  // A function for each FDE.
  void add_table(const Region& eh_frame, const std::shared_ptr<const void>& owner);

  const Function* find(uint64_t address) const;
  TableLookup find_row(uint64_t address, Row& row) const;

 private:
  std::map<uint64_t, Function> functions_;  // by start; disjoint
};

}  // namespace unspool::target::jit
