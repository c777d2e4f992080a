#include "cli/annotating.h"

#include <memory>
#include <utility>

#include "cli/naming.h"
#include "symbols/code_lister.h"
#include "target/memory_image.h"

namespace unspool::cli {

profile::ListCode make_code_lister(const CodeOptions& options, std::span<const binary::Origin> origins) {
  auto finder = std::make_shared<binary::FileFinder>(options.debug_folders,
                                                     options.is_for_page ? Warn() : print_warning, options.sysroot);
  if (options.is_for_page) finder->disable_debuginfod();
  symbols::CodeLister lister(std::move(finder), options.source_folders);
  lister.add_binary(target::copy_own_vdso());
  for (const binary::Origin& origin : origins) lister.add_binary(origin.binary);
  if (!options.no_inline) return lister;
  return [lister](const auto&... arguments) {
    profile::Listing listing = lister(arguments...);
    for (profile::ListedCode& code : listing.code) {
      for (profile::ListedInstruction& instruction : code.instructions)
        instruction.location = outermost_location(listing.names, instruction.location);
    }
    return listing;
  };
}

}  // namespace unspool::cli
