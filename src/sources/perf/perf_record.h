#pragma once

// The one parser of the kernel's perf records.

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "sources/event.h"
#include "unwind/bytes/region.h"

namespace unspool::sources {

// Older headers lack these.
constexpr uint32_t record_deferred_chain = 22;
constexpr uint64_t read_format_lost = 1 << 4;
constexpr auto context_user_deferred = static_cast<uint64_t>(-640);

// Nor do they have defer_callchain and defer_output, which are bits 38 and 39 of the flags of perf_event_attr.
constexpr size_t deferral_offset = offsetof(perf_event_attr, read_format) + sizeof(uint64_t) + 38 / 8;
constexpr uint8_t deferral_bits = 0xc0;

constexpr uint32_t largest_stack_copy = 65528;  // the most that a record can hold

// The settings of an event that decide what its records hold.
struct RecordLayout {
  uint64_t sample_type = 0;
  uint64_t user_register_mask = 0;
  uint16_t machine = 0;  // of the kernel that wrote them
  uint64_t read_format = 0;
  uint64_t branch_sample_type = 0;
  bool has_trailer = true;                     // records other than samples end with the sample's ids
  StackSource user_chain = StackSource::copy;  // what the user part of a call chain is, unless that is not recorded
  // False if the event asked for none. The kernel may flag its records all the same, for another event that did.
  bool may_have_build_ids = true;
  bool has_raw_wait = false;  // as in `perf record --off-cpu`, whose raw data is the real sample
  bool is_precise = false;    // the processor itself saves the registers, after the sampled instruction

  static RecordLayout of(const perf_event_attr& attributes, uint16_t machine);
};

struct ParsedRecord {
  enum class Status : uint8_t { parsed, ignored, unknown_type, damaged };

  Event event;             // holds nothing unless it was parsed
  uint64_t source_id = 0;  // which of the opened events it comes from
  Status status = Status::parsed;
  std::optional<uint64_t> period;
  std::optional<uint64_t> count;                        // of its event so far, if that alone was read with it
  std::vector<std::pair<uint64_t, uint64_t>> counters;  // the id and value of each that was read with the sample
  std::optional<bool> is_throttled;                     // from now on, if the record is THROTTLE or UNTHROTTLE

  // Where a sample's fields are, or would be. They are empty if it lacks them.
  Region call_chain;
  Region user_state;  // registers and stack
  Region stack_dump;  // the room for the stack, between the two words that give its size and how much is used
};

// `record` starts with its header. A sample's stack points into it. The kernel's own mappings have the pid UINT32_MAX.
ParsedRecord parse_record(const Region& record, const RecordLayout& layout);

// The mask that asks for every register that the walker can use.
uint64_t user_register_mask(uint16_t machine);

}  // namespace unspool::sources
