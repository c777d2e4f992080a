#pragma once

#include "library/permanent_modules.h"
#include "unwind/arch/architectures.h"
#include "unwind/interfaces.h"
#include "unwind/tables/frame_section.h"

namespace unspool::library {

// The large things that a walk needs once it has to search, kept off a stack that may be nearly full. They cannot
// belong to the thread, because walks nest.
struct Workspace {
  SearchSpace<HostArch> search;
  Fde fde;
  Module module;  // one that may not outlast this walk
};

// From a fixed pool or, while all of that is taken, from the kernel. Null if the kernel refuses too.
Workspace* claim_workspace();
void release_workspace(Workspace* workspace);

}  // namespace unspool::library
