#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "binary/kernel_symbols.h"
#include "sources/bpf/kernel_names.h"
#include "target/kernel_identity.h"

namespace unspool::sources::perf_data {

// The functions of the kernel that a recording was made on, from the running kernel if it is that one, or else from a
// saved list. Either may come from another boot, at other addresses.
class RecordedKernel {
 public:
  explicit RecordedKernel(const target::KernelIdentity& recorded);
  RecordedKernel(target::KernelIdentity recorded, target::KernelIdentity running, std::string running_symbols_path);

  bool has_symbols() { return lookup_ || list(); }

  // Empty if unknown. It lasts until the next call.
  std::string_view find(uint64_t address);

 private:
  const binary::KernelSymbols* list();
  void choose_list();
  bool load(const std::string& path);

  const target::KernelIdentity recorded_;
  const target::KernelIdentity running_;
  const std::string running_symbols_path_;
  target::MappingInfo text_;            // its offset is 0 if the kernel hid its addresses from perf
  std::optional<KernelLookup> lookup_;  // for the text of the running build
  uint64_t running_shift_ = 0;          // from a recorded address to the running kernel's
  bool has_chosen_list_ = false;
  std::optional<binary::KernelSymbols> symbols_;
  uint64_t shift_ = 0;  // from a recorded address to the list's
};

}  // namespace unspool::sources::perf_data
