#pragma once

// Finding the FDE for an address: through the linker's search table, one that we build, or a pass over the section.

#include <cstdint>
#include <span>

#include "unwind/bytes/region.h"
#include "unwind/elf/image.h"
#include "unwind/tables/frame_section.h"
#include "unwind/tables/row.h"

namespace unspool {

// The layout of .eh_frame_hdr's table, which built indexes share.
struct IndexEntry {
  int32_t start;  // of the function, from FrameIndex::start_base
  int32_t fde;    // from FrameIndex::fde_base
};

struct FrameIndex {
  const uint8_t* entries = nullptr;  // sorted IndexEntry values, perhaps unaligned
  uint64_t count = 0;
  uint64_t start_base = 0;
  uint64_t fde_base = 0;
  uint64_t unindexed = 0;  // FDEs from this offset on are not in the index
};

struct FrameTable {
  FrameSection section;
  FrameIndex index;

  bool is_indexed() const { return index.unindexed >= section.bytes.size; }

  // bad_index means that the index is damaged, and that the FDE may still be found without it.
  TableError find_fde(uint64_t pc, Fde& fde) const;

  void prefetch_fde(uint64_t pc) const;

  TableError find_fde_by_pass(uint64_t pc, uint64_t from_offset, Fde& fde) const;

  // Indexes as many FDEs as `storage` holds; the rest are found by a pass. Returns how many entries it used.
  uint64_t build_index(std::span<IndexEntry> storage);
};

// The image's .eh_frame, with the index of .eh_frame_hdr if that is usable. `section` is what the section headers
// say, if there are any. With neither, the read-only segments are searched. `image` must outlive the result.
FrameTable find_eh_frame(const ElfImage& image, const Region& section = {});

}  // namespace unspool
