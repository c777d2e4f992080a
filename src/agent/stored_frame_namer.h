#pragma once

#include <map>
#include <memory>
#include <optional>

#include "binary/file_finder.h"
#include "profile/builder.h"
#include "symbols/function_names.h"

namespace unspool::agent {

// Names those frames of a growing profile that were stored as "module+0xSTART", from the symbol tables that this host
// has of their builds. It reads no DWARF, and downloads nothing.
class StoredFrameNamer {
 public:
  StoredFrameNamer() { finder_.disable_debuginfod(); }

  // `needs_debug_file` is for frames that their binary's own symbols have already failed to name.
  void name_new_frames(profile::Builder& builder, bool needs_debug_file);

  // The next frames are of another profile.
  void forget_profile() {
    modules_.clear();
    named_count_ = 0;
  }

 private:
  struct Symbols {
    std::shared_ptr<binary::Binary> binary;
    std::optional<binary::ElfFile> debug_file;
    std::optional<symbols::FunctionNames> names;  // none if no file can help

    bool was_overwritten() const;
  };

  Symbols& symbols_of(profile::ModuleId id, const profile::Module& module, bool needs_debug_file);

  binary::FileFinder finder_;
  std::map<profile::ModuleId, Symbols> modules_;
  size_t named_count_ = 0;
};

}  // namespace unspool::agent
