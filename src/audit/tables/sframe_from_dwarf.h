#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "audit/tables/sframe_encoder.h"
#include "binary/binary.h"

namespace unspool::audit {

// Code that DWARF describes and the table does not. SFrame has no row for "unknown", so it lies between functions.
struct Omission : flow::AddressRange {
  std::string reason;
};

struct SframeFromDwarf {
  SframeEncoder table;
  std::vector<Omission> omissions;  // by address
  uint64_t described_bytes = 0;     // by DWARF
  uint64_t omitted_bytes = 0;
};

// Throws Failure, naming `path`, if SFrame does not define the file's architecture.
void require_sframe_abi(const binary::Binary& binary, const std::string& path);

SframeFromDwarf convert_to_sframe(binary::Binary& binary, const std::string& path, unsigned version);

}  // namespace unspool::audit
