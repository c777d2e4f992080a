#pragma once

#include <cstdint>

namespace unspool::preload {

// Whether the seccomp filter, a struct sock_fprog, is sure to allow every system call of the samplers, whatever its
// arguments. The address may be wild.
bool filter_allows_sampling(uint64_t filter);

}  // namespace unspool::preload
