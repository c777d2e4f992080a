#pragma once

/* The buckets of a histogram of durations. It is C, for the kernel's side too. Below 16 ns each nanosecond has its own
 * bucket, and above that each doubling has 16. */

enum { buckets_a_doubling = 16, duration_bucket_count = 45 * buckets_a_doubling };

static inline unsigned duration_bucket_of(unsigned long long nanoseconds) {
  unsigned shift = 0;
  for (unsigned step = 32; step > 0; step /= 2) {
    if (nanoseconds >> (shift + step) >= buckets_a_doubling) shift += step;
  }
  const unsigned long long bucket = 1ULL * shift * buckets_a_doubling + (nanoseconds >> shift);
  return (bucket < duration_bucket_count ? bucket : duration_bucket_count - 1) & 0xffff;
}

static inline unsigned long long duration_bucket_start(unsigned bucket) {
  if (bucket < buckets_a_doubling) return bucket;
  return (buckets_a_doubling + bucket % buckets_a_doubling + 0ULL) << (bucket / buckets_a_doubling - 1);
}
