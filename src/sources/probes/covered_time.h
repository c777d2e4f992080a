#pragma once

/* The time that one thread has spent in one function, with each moment counted once however deeply the function
 * recurses. It is C, for the kernel's side too. */

#include <linux/types.h>

struct CoveredTime {
  __u64 total_ns;
  __u64 last_end_ns;
};

/* Adds a call that has ended, given total_ns as it was at the call's start. Returns the part of the call that no other
 * call has covered. Calls that never end cover nothing, so those within them still count. */
static inline __u64 cover_call(struct CoveredTime* covered, __u64 total_at_start_ns, __u64 start_ns, __u64 end_ns) {
  const __u64 last_end_ns = covered->last_end_ns < end_ns ? covered->last_end_ns : end_ns;
  const __u64 overlap_ns = last_end_ns > start_ns ? last_end_ns - start_ns : 0;
  const __u64 since_start_ns = covered->total_ns - total_at_start_ns;
  const __u64 added_ns = end_ns - start_ns - (since_start_ns < overlap_ns ? since_start_ns : overlap_ns);
  covered->total_ns += added_ns;
  covered->last_end_ns = end_ns;
  return added_ns;
}
