#pragma once

// Which calls of the allocator are recorded. Each thread counts bytes down from an exponential draw, so a block of s
// bytes is sampled with the probability 1 - exp(-s / interval), whatever came before it.

#include <cstdint>

#include "library/loader.h"
#include "preload/heap/sampled_blocks.h"
#include "preload/protocol/heap_ring.h"

namespace unspool::preload {

#pragma GCC visibility push(hidden)
[[gnu::tls_model("initial-exec")]] extern constinit thread_local uint64_t bytes_until_sample;
extern SampledBlocks sampled_blocks;
extern library::LoadedRange allocators_code;  // empty for libc's, which never calls the wrappers on its own account
#pragma GCC visibility pop

// Whether a wrapper's caller is the allocator, at work on a call that is counted already.
bool is_within_allocator(const void* caller);

// After the call, also one that has failed.
void sample_allocation(const void* block, uint64_t size, const void* caller);
bool sample_release(const void* block, HeapCall call);

// False, with nothing counted, if the block must go to sample_allocation().
inline bool count_down(uint64_t size) {
  if (size + sampled_overhead >= bytes_until_sample) [[unlikely]]
    return false;
  bytes_until_sample -= size + sampled_overhead;
  return true;
}

// Before the call, after which another thread may get the address. Returns whether it was recorded.
inline bool note_release(const void* block, HeapCall call = HeapCall::free) {
  return sampled_blocks.may_contain(reinterpret_cast<uint64_t>(block)) && sample_release(block, call);
}

// After a realloc() whose release was recorded.
void note_failed_resize(const void* block);

}  // namespace unspool::preload
