#pragma once

// The one parser of the kernel's perf records.

#include <cstdint>

#include "base/region.h"
#include "capture/event.h"

namespace unspool::capture {

// The settings of an event that decide what its records hold. Every record is taken to end with the sample's ids.
struct RecordLayout {
  uint64_t sample_type = 0;
  uint64_t user_register_mask = 0;
  uint16_t machine = 0;  // of the kernel that wrote them
};

struct ParsedRecord {
  Event event;             // holds nothing for a record that is damaged or of no use
  uint64_t source_id = 0;  // which of the opened events it comes from
};

// `record` starts with its header. A sample's stack points into it.
ParsedRecord parse_record(const Region& record, const RecordLayout& layout);

// The mask that asks for every register that the walker can use.
uint64_t user_register_mask(uint16_t machine);

}  // namespace unspool::capture
