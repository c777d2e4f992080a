#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace unspool::symbols {

// The functions in the text of /proc/kallsyms.
class KernelSymbols {
 public:
  explicit KernelSymbols(std::string_view kallsyms);

  // Empty if the address is far from any symbol, or the kernel hides its addresses from us.
  std::string_view find(uint64_t address) const;

 private:
  struct Entry {
    uint64_t start;
    uint32_t name_offset;
    uint32_t name_size;
  };

  std::string names_;
  std::vector<Entry> entries_;  // by start
};

}  // namespace unspool::symbols
