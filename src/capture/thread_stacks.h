#pragma once

#include <sys/types.h>

#include "capture/recorder.h"
#include "profile/profile.h"

namespace unspool::capture {

// One sample of each thread of a running process. Threads are stopped one at a time, if at all, so their stacks are
// not of quite the same instant. Throws Failure with the cause and the cure.
profile::Profile take_thread_stacks(pid_t pid, const NameFrames& name_frames);

}  // namespace unspool::capture
