#pragma once

// Machine code and source text, which a profile refers to but does not hold. symbols/ reads them, and report/ shows
// them.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

// The link-time address of the code at a file offset.
inline std::optional<uint64_t> address_of(const Module& module, uint64_t offset) {
  for (const Segment& segment : module.segments) {
    if (offset - segment.offset < segment.size) return segment.address + (offset - segment.offset);
  }
  return std::nullopt;
}

struct ListedInstruction {
  uint64_t offset = 0;          // in the file
  std::string text;             // any bytes, as it may name its target
  LocationId location = no_id;  // in Listing::names
  bool is_system_call = false;
  bool is_indirect_call = false;
};

// The code of one symbol or unwind table entry: a function, a clone of it, or its cold part.
struct ListedCode : Segment {
  std::string name;  // which tells those apart
  std::vector<ListedInstruction> instructions;
};

struct SourceText {
  std::string path;                // at which it was found
  std::vector<std::string> lines;  // any bytes; none unless it may be the file that was compiled
  std::string caveat;              // why there are none, or why they may be wrong, as a clause to follow the path
};

// What could be read of one module.
struct Listing {
  std::vector<ListedCode> code;    // by offset
  Profile names;                   // only files, functions and locations
  std::vector<std::string> notes;  // one sentence each: what is missing or unchecked, and why

  // `last_line` is the highest that code is known to come from. Empty unless the module is a file or a runtime's.
  std::function<SourceText(const std::string& path, uint32_t last_line)> read_source;
};

struct ListingLimits {
  uint64_t code_bytes = 4 << 20;
  uint64_t compressed_debug_bytes = UINT64_MAX;  // a larger .debug_info is left unread
};

// Lists the functions that hold these offsets of a module, from the first on until the limit is reached.
using ListCode = std::function<Listing(const Profile&, ModuleId, std::span<const uint64_t>, const ListingLimits&)>;

}  // namespace unspool::profile
