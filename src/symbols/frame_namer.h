#pragma once

#include <functional>
#include <span>
#include <string>
#include <unordered_map>

#include "binary/origin.h"
#include "profile/builder.h"
#include "symbols/function_names.h"

namespace unspool::symbols {

// Gives each frame of a growing profile its function, as far as that is cheap: from the symbols in the binary itself,
// which are read when its first frame turns up. So a recording that is cut off has names too.
class FrameNamer {
 public:
  // Gives the kernel's function at an address, or an empty name.
  using FindKernelFunction = std::function<std::string_view(uint64_t)>;

  enum class Files : uint8_t {
    all,
    unidentified,  // only those that cannot be named later
  };

  FrameNamer(Files files, FindKernelFunction find) : files_(files), find_kernel_function_(std::move(find)) {}

  bool names_all_files() const { return files_ == Files::all; }

  // Otherwise they are read for the first kernel frame.
  void read_kernel_symbols() { find_kernel_function_(0); }

  // `origins` are by module id.
  void name_new_frames(profile::Builder& builder, std::span<const binary::Origin> origins);

 private:
  profile::FunctionId function_in_file(profile::Builder& builder, const profile::Frame& frame, binary::Binary* binary);
  std::string kernel_name(uint64_t address);

  Files files_;
  FindKernelFunction find_kernel_function_;
  size_t named_count_ = 0;
  std::unordered_map<profile::ModuleId, FunctionNames> modules_;
};

}  // namespace unspool::symbols
