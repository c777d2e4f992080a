#pragma once

#include <cstdint>
#include <map>

namespace unspool::binary {

using FunctionSizes = std::map<uint64_t, uint32_t>;  // by start

// Of the compiled BPF programs that the kernel has now. Empty without CAP_SYS_ADMIN.
FunctionSizes read_bpf_function_sizes();

}  // namespace unspool::binary
