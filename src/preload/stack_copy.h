#pragma once

// Samples that are left for the recorder to unwind, since it also knows Go's tables, generated code and return probes.

#include <ucontext.h>

#include <cstdint>
#include <span>

#include "preload/protocol/ring.h"

namespace unspool::preload {

// Fills `record`, and the bytes after it up to the largest record's size. Returns its size with those, or 0 if the
// memory cannot be read or does not fit. `walked_sp` is as far as the sampler's own walk has come.
uint64_t copy_stack(const ucontext_t* context, uint64_t walked_sp, bool is_complete, StackCopyRecord& record);

// False for a thread that Go's runtime does not run on. `scratch` is a page.
bool find_go_thread(const ucontext_t* context, std::span<uint64_t> scratch, GoThread& thread);

// As copy_stack(), for such a thread.
uint64_t copy_go_stacks(const ucontext_t* context, const GoThread& go, StackCopyRecord& record);

}  // namespace unspool::preload
