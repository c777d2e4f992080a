#pragma once

// Turns stack dumps and deferred chains into plain call chains, in an event's attribute and in its samples.

#include <linux/perf_event.h>

#include <cstdint>
#include <span>
#include <string>

#include "sources/perf/perf_record.h"
#include "unwind/bytes/region.h"
#include "unwind/outcome.h"

namespace unspool::sources::perf_data {

struct UserChain {
  std::span<const uint64_t> addresses;  // innermost first
  Ending ending = Ending::complete;     // only an unwinder's chain or a lost one says otherwise
};

// `attribute` is a perf_event_attr of any version.
void rewrite_attribute(std::span<char> attribute);

// `layout` is the record's own. `user` is used only if the sample has a stack dump or a deferred chain.
std::string rewrite_sample(const Region& record, const RecordLayout& layout, UserChain user);

}  // namespace unspool::sources::perf_data
