#pragma once

#include <deque>
#include <string>

#include "process/module_store.h"
#include "symbols/file_finder.h"
#include "trace/pattern.h"

namespace unspool::trace {

struct Diagnosis {
  std::string text;
  bool is_explained = false;  // by a near name or by inlining, so that waiting for a library is unlikely to help
};

// Why a pattern matches nothing in these modules.
Diagnosis diagnose(const Pattern& pattern, const std::deque<process::Module>& modules, symbols::FileFinder& finder);

}  // namespace unspool::trace
