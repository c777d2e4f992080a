#pragma once

// A copy of a binary with a loaded .sframe section. Nothing that the binary loads moves. There is no room for more
// program headers where they are, so they join the table in a new read-only segment above all others:
//
//   the original | zeros | program headers, .sframe | section names, section headers
//
// The zeros stand for .bss. They give the new segment the first one's distance between address and file offset, which
// Linux before 5.18, QEMU and the dynamic loader assume when they add e_phoff to the address of the ELF header.

#include <cstdint>
#include <string>
#include <vector>

#include "audit/tables/sframe_encoder.h"
#include "binary/binary.h"

namespace unspool::audit {

// Bytes for an offset of the copy.
struct Patch {
  uint64_t offset = 0;
  std::string bytes;
};

struct SframeCopy {
  uint64_t kept_size = 0;  // of the original, from its start
  std::vector<Patch> patches;
};

// Throws Failure, naming `path`, if the binary's headers are too damaged to extend.
SframeCopy plan_sframe_copy(const binary::Binary& binary, const std::string& path, const SframeEncoder& table);

}  // namespace unspool::audit
