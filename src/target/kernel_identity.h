#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "target/procfs.h"

namespace unspool::target {

// perf's name for the kernel. The path of its mapping goes on with a symbol's name, and the offset is that symbol's
// address.
constexpr std::string_view kernel_path = "[kernel.kallsyms]";

// What is known of a kernel. Any part may be empty.
struct KernelIdentity {
  std::string build_id;  // in hex
  std::string release;
  std::vector<MappingInfo> mappings;  // of itself and its modules
  std::string saved_symbols;          // the path of a copy of /proc/kallsyms from some boot of this build
};

// Only its build id and release.
KernelIdentity running_kernel();

}  // namespace unspool::target
