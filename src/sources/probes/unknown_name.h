#pragma once

#include <string>

#include "binary/file_finder.h"
#include "sources/probes/pattern.h"
#include "target/module_store.h"

namespace unspool::sources::probes {

struct Diagnosis {
  std::string text;
  bool is_explained = false;  // by a near name or by inlining, so that waiting for a library is unlikely to help
};

// Why a pattern matches nothing in the store's modules.
Diagnosis diagnose(const Pattern& pattern, const target::ModuleStore& store, binary::FileFinder& finder);

}  // namespace unspool::sources::probes
