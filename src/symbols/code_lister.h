#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "binary/file_finder.h"
#include "profile/listing.h"

namespace unspool::symbols {

// Reads the instructions of a profile's functions, and the lines that they come from: a profile::ListCode.
class CodeLister {
 public:
  // Throws Failure if one of the `source_folders` is none.
  CodeLister(std::shared_ptr<binary::FileFinder> finder, std::vector<std::string> source_folders);

  // For a binary that the finder may not find, such as the vDSO. It serves modules with its build id. Null is ignored.
  void add_binary(std::shared_ptr<binary::Binary> binary);

  profile::Listing operator()(const profile::Profile& profile, profile::ModuleId id, std::span<const uint64_t> offsets,
                              const profile::ListingLimits& limits) const;

 private:
  binary::FoundFile find_binary(const profile::Module& module, uint64_t recorded_unix_ns) const;

  std::shared_ptr<binary::FileFinder> finder_;
  std::vector<std::string> source_folders_;
  std::vector<std::shared_ptr<binary::Binary>> binaries_;
};

}  // namespace unspool::symbols
