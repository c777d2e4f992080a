#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "sources/probes/prober.h"

namespace unspool::sources::probes {

// Uprobes that run a BPF program. With a threshold, quicker calls are only counted, in the kernel. Throws Failure with
// what it needs.
std::unique_ptr<Prober> make_uprobes(uint64_t slower_than_ns);

// The compiled program, which the build embeds.
std::span<const uint8_t> bpf_object_bytes();

}  // namespace unspool::sources::probes
