#pragma once

// Where the annotations of a report or a page get their instructions and source text.

#include <span>
#include <string>
#include <vector>

#include "binary/origin.h"
#include "profile/listing.h"

namespace unspool::cli {

struct CodeOptions {
  std::vector<std::string> debug_folders;
  std::string sysroot;
  std::vector<std::string> source_folders;
  bool no_inline = false;
  bool is_for_page = false;  // which does not wait for debuginfod, or repeat the warnings of naming
};

// `origins` have the binaries of a recording that has just ended. Throws Failure for a bad option.
profile::ListCode make_code_lister(const CodeOptions& options, std::span<const binary::Origin> origins = {});

}  // namespace unspool::cli
