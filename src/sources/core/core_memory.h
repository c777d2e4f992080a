#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "sources/core/core_file.h"
#include "support/file_bytes.h"
#include "target/memory.h"

namespace unspool::sources::core {

// The one of some sorted, disjoint ranges that holds `address`, or null.
template <class Range>
const Range* range_at(const std::vector<Range>& ranges, uint64_t address) {
  const auto found = std::ranges::upper_bound(ranges, address, {}, &Range::end);
  return found != ranges.end() && found->start <= address ? &*found : nullptr;
}

// The memory of a dumped process. Pages that a core leaves out as unchanged come from their files. Those that a
// truncated core has lost are unreadable. Nothing that is absent reads as zeros.
class CoreMemory final : public target::Memory {
 public:
  CoreMemory(const CoreBytes& bytes, const CoreFile& core) : bytes_(bytes), core_(core) {}

  // `mapping` is one of the core's, and `contents` its whole file.
  void add_file(const MappedFile& mapping, std::shared_ptr<const FileBytes> contents) {
    contents_[&mapping] = std::move(contents);
  }

  Region view(uint64_t address, std::span<uint8_t> buffer) override;

 private:
  uint64_t read_part(uint64_t address, std::span<uint8_t> buffer) const;

  const CoreBytes& bytes_;
  const CoreFile& core_;
  std::map<const MappedFile*, std::shared_ptr<const FileBytes>> contents_;
};

}  // namespace unspool::sources::core
