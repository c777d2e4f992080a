#pragma once

#include "collect/collector.h"
#include "profile/thread_stacks.h"
#include "sources/core/core_modules.h"

namespace unspool::collect {

// The threads of a core: the one that got the signal, then the others by their ids. Throws Failure.
profile::ThreadStacks read_core_stacks(const sources::core::CoreBytes& bytes, sources::core::FileSearch search,
                                       const NameFrames& name_frames);

}  // namespace unspool::collect
