#pragma once

#include <functional>
#include <span>
#include <string>
#include <unordered_map>

#include "process/origin.h"
#include "profile/builder.h"
#include "symbols/symbol_table.h"

namespace unspool::symbols {

// Gives each frame of a growing profile its function. A module's symbols are read when its first frame turns up.
class FrameNamer {
 public:
  // Gives the kernel's function at an address, or an empty name.
  using FindKernelFunction = std::function<std::string_view(uint64_t)>;

  FrameNamer();  // for the running kernel
  explicit FrameNamer(FindKernelFunction find) : find_kernel_function_(std::move(find)) {}

  // `origins` are by module id.
  void name_new_frames(profile::Builder& builder, std::span<const process::Origin> origins);

 private:
  struct ModuleSymbols {
    explicit ModuleSymbols(process::Binary& binary) : table(binary) {}

    SymbolTable table;
    std::unordered_map<const Symbol*, profile::FunctionId> functions;  // so that each is demangled once
  };

  profile::FunctionId function_in_file(profile::Builder& builder, const profile::Frame& frame, process::Binary* binary);
  std::string kernel_name(uint64_t address);

  size_t named_count_ = 0;
  std::unordered_map<profile::ModuleId, ModuleSymbols> modules_;
  FindKernelFunction find_kernel_function_;
};

}  // namespace unspool::symbols
