#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "target/address_space.h"
#include "target/memory.h"
#include "unwind/interfaces.h"

namespace unspool::target::v8 {

// Where V8's code is in a process: the builtins, the copies that it makes of them to keep calls short, and anonymous
// memory until that proves to be another compiler's.
class CodeMap {
 public:
  // `builtins` are at their address in the process.
  explicit CodeMap(const Region& builtins) : builtins_(builtins) {}

  // Returns whether ranges() has changed.
  bool update(const AddressSpace& space, Memory& memory);

  const std::vector<AddressRange>& ranges() const { return ranges_; }

  // The offset in the blob of an address among the builtins, or in a copy of them.
  std::optional<uint64_t> builtin_offset(uint64_t address) const {
    for (const uint64_t start : copies_) {
      if (address - start < builtins_.size) return address - start;
    }
    return std::nullopt;
  }

  bool owns(const Mapping& anonymous) const;

  // Says whether a frame in that mapping was recognized as V8's.
  void report(const Mapping& anonymous, bool is_own);

 private:
  void find_copies(const AddressSpace& space, Memory& memory);

  Region builtins_;
  std::optional<uint64_t> space_version_;
  std::vector<uint64_t> copies_;  // their starts, the original's first
  std::vector<AddressRange> ranges_;
  std::unordered_map<uint64_t, int> strangers_;  // by a mapping's start, its unrecognized frames; negative if V8's
};

}  // namespace unspool::target::v8
