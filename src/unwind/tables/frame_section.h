#pragma once

// The entries of .eh_frame and .debug_frame. Nothing here looks inside their CFA programs.

#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/elf/image.h"
#include "unwind/tables/row.h"

namespace unspool {

struct Cie {
  uint64_t code_alignment;
  int64_t data_alignment;
  uint8_t return_column;
  uint8_t address_encoding;
  uint8_t lsda_encoding;
  bool has_augmentation_data;
  bool signal_frame;
  bool signs_with_key_b;  // AArch64 pointer authentication
  Region program;
};

struct Fde {
  uint64_t offset;  // in its section
  uint64_t start;
  uint64_t end;
  Region augmentation;
  Region program;
  Cie cie;

  bool covers(uint64_t pc) const { return pc >= start && pc < end; }
};

struct FrameSection {
  enum class Format : uint8_t { eh_frame, debug_frame };

  Region bytes;  // may run on past the last entry, where no section header gives the size
  Format format = Format::eh_frame;
  const ElfImage* image = nullptr;  // the image that it describes, if there is one
  bool is_32_bit = false;

  TableError parse_fde(uint64_t offset, Fde& fde) const;

  // Where the function's exception table is, or 0.
  uint64_t lsda(const Fde& fde) const;

  // Linkers leave entries behind for discarded functions; those cover no code.
  bool covers_code(const Fde& fde) const;
};

// Goes through a section's FDEs in order. After a damaged entry it searches for the next sound one, so that one bad
// length does not cost the rest.
class FdeReader {
 public:
  struct Damage {
    uint64_t offset = 0;
    TableError error = TableError::none;
  };

  explicit FdeReader(const FrameSection& section, uint64_t offset = 0) : section_(section), offset_(offset) {}

  bool next(Fde& fde);

  // What the last call of next() had to skip.
  Damage damage() const { return damage_; }

 private:
  bool search(Fde& fde);

  const FrameSection& section_;
  uint64_t offset_;
  uint64_t search_from_ = offset_;  // just inside the last sound entry, whose length may be what is wrong
  Damage damage_;
};

}  // namespace unspool
