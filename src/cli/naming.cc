#include "cli/naming.h"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "support/text.h"
#include "symbols/symbolizer.h"

namespace unspool::cli {

using Files = symbols::FrameNamer::Files;

void define_debug_folders(Command& command, NameOptions& options) {
  command.repeated("--debug-dir", "DIR", options.debug_folders,
                   "Also look for debug files and binaries anywhere under this folder; may be repeated");
}

void print_warning(const std::string& sentence) {
  const char* clear_status_line = isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "";
  fmt::print(stderr, "{}unspool: warning: {}\n", clear_status_line, printable(sentence));
}

Naming::Naming(const NameOptions& options)
    : deferred_(options.deferred),
      finder_(options.debug_folders, print_warning),
      namer_(std::in_place, deferred_ ? Files::unidentified : Files::all,
             [this](uint64_t address) { return (kernel_ ? *kernel_ : kernel_.emplace()).find(address); }) {}

Naming::Naming(const NameOptions& options, symbols::FrameNamer::FindKernelFunction kernel, const std::string& root)
    : deferred_(options.deferred),
      finder_(options.debug_folders, print_warning, root),
      namer_(std::in_place, Files::unidentified, std::move(kernel)),
      generated_code_(root) {}

void Naming::name_new_frames(profile::Builder& builder, std::span<const binary::Origin> origins) {
  namer_->name_new_frames(builder, origins);
  generated_code_.watch(origins);
}

void Naming::finish(profile::Profile& profile, std::span<const binary::Origin> origins,
                    std::optional<uint64_t> start_ns) {
  const bool has_names_of_binaries = namer_->names_all_files();
  namer_.reset();
  kernel_.reset();
  generated_code_.name_frames(profile, origins, start_ns, print_warning);
  if (!deferred_) symbols::symbolize(profile, origins, finder_, has_names_of_binaries);
}

}  // namespace unspool::cli
