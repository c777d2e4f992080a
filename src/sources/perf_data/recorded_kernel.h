#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "binary/kernel_symbols.h"
#include "target/kernel_identity.h"

namespace unspool::sources::perf_data {

// The functions of the kernel that a recording was made on, from the running kernel if it is that one, or else from a
// saved list. Either may come from another boot, at other addresses.
class RecordedKernel {
 public:
  explicit RecordedKernel(const target::KernelIdentity& recorded);
  RecordedKernel(const target::KernelIdentity& recorded, const target::KernelIdentity& running,
                 const std::string& running_symbols_path);

  bool has_symbols() const { return symbols_.has_value(); }

  // Empty if unknown.
  std::string_view find(uint64_t address) const;

 private:
  bool load(const std::string& path, const target::MappingInfo& text);

  std::vector<target::MappingInfo> mappings_;
  std::optional<binary::KernelSymbols> symbols_;
  uint64_t shift_ = 0;  // from a recorded address to the list's
};

}  // namespace unspool::sources::perf_data
