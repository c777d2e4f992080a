#pragma once

#include <sys/types.h>

#include "collect/collector.h"
#include "profile/thread_stacks.h"

namespace unspool::collect {

// One sample of each thread of a running process. The process runs on meanwhile, so the stacks are not of quite the
// same instant. Throws Failure with the cause and the cure.
profile::ThreadStacks take_thread_stacks(pid_t pid, const NameFrames& name_frames);

}  // namespace unspool::collect
