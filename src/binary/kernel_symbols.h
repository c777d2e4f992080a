#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "binary/bpf_functions.h"

namespace unspool::binary {

// Of several names for one address the kernel gives the first, and so do we. But a system call without arguments has
// its 32-bit name before its 64-bit one, which this gives instead.
std::string_view usual_kernel_name(std::string_view first);

// The functions in the text of /proc/kallsyms.
class KernelSymbols {
 public:
  explicit KernelSymbols(std::string_view kallsyms, FunctionSizes bpf_sizes = {});

  // Reads the text a line at a time, since it takes megabytes.
  static KernelSymbols of_running_kernel();

  // The same as address_of() for the running kernel, whose list is read only as far as the mark.
  static uint64_t running_address_of(std::string_view mark);

  struct Function {
    std::string_view name;
    std::string_view module;  // such as "[ext4]"; empty for the kernel itself
  };

  // Empty if the address may be in code that was loaded after the list was read, or the kernel hides its addresses.
  Function find_function(uint64_t address) const;
  std::string_view find(uint64_t address) const { return find_function(address).name; }

  // Of one of the marks that bound the kernel, such as _text or _edata. 0 if unknown.
  uint64_t address_of(std::string_view mark) const;

  // The start of the page with the module's first function. 0 if unknown.
  uint64_t start_of_module(std::string_view module) const;

 private:
  struct Entry {
    uint64_t start;
    uint32_t name_offset;
    uint32_t name_size;  // with a tab and the module, if it has one
  };

  using Addresses = std::map<std::string, uint64_t, std::less<>>;

  void add_line(std::string_view line);
  void sort_entries();
  Function function_at(size_t index) const;
  uint64_t size_at(size_t index) const;

  FunctionSizes bpf_sizes_;
  Addresses marks_;
  Addresses module_starts_;
  std::string names_;
  std::vector<Entry> entries_;  // by start
};

}  // namespace unspool::binary
