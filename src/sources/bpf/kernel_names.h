#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "binary/kernel_symbols.h"
#include "sources/bpf/bpf_object.h"

namespace unspool::sources {

// Names the running kernel's addresses one at a time, by BPF. That takes microseconds, where the kernel takes 50 ms to
// write /proc/kallsyms, and it knows the code that is loaded right now.
class KernelLookup {
 public:
  KernelLookup();

  // Nothing if BPF is refused, and an empty name if no code is there. The name lasts until the next call.
  std::optional<std::string_view> find(uint64_t address);

 private:
  std::optional<BpfObject> object_;  // empty without the privilege, or before Linux 5.14
  KernelName answer_ = {};
};

// The functions of the running kernel.
class RunningKernel {
 public:
  // Empty if unknown. It lasts until the next call.
  std::string_view find(uint64_t address);

 private:
  KernelLookup lookup_;
  std::optional<binary::KernelSymbols> symbols_;
};

namespace kernel_names {

// The compiled program, which the build embeds.
std::span<const uint8_t> bpf_object_bytes();

}  // namespace kernel_names
}  // namespace unspool::sources
