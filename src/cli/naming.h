#pragma once

// What the subcommands that attach names have in common.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "binary/file_finder.h"
#include "cli/command.h"
#include "collect/generated_code.h"
#include "sources/bpf/kernel_names.h"
#include "symbols/frame_namer.h"

namespace unspool::cli {

struct NameOptions {
  std::vector<std::string> debug_folders;
  bool deferred = false;
};

void define_debug_folders(Command& command, NameOptions& options);

void print_warning(const std::string& sentence);

// Names a profile as it grows, and better once it is whole. All origins are by module id.
class Naming {
 public:
  // For the processes of this machine. Both throw Failure for a bad option.
  explicit Naming(const NameOptions& options);
  Naming(const NameOptions& options, symbols::FrameNamer::FindKernelFunction kernel, const std::string& root);

  void read_kernel_symbols() { namer_->read_kernel_symbols(); }
  void name_new_frames(profile::Builder& builder, std::span<const binary::Origin> origins);
  void finish(profile::Profile& profile, std::span<const binary::Origin> origins,
              std::optional<uint64_t> start_ns = {});

 private:
  bool deferred_;
  binary::FileFinder finder_;
  std::optional<sources::RunningKernel> kernel_;
  std::optional<symbols::FrameNamer> namer_;
  collect::GeneratedCode generated_code_;
};

}  // namespace unspool::cli
