#pragma once

// Turns stack dumps and deferred chains into plain call chains, in an event's attribute and in its samples.

#include <linux/perf_event.h>

#include <span>
#include <string>

#include "sources/perf/perf_record.h"
#include "unwind/bytes/region.h"

namespace unspool::sources::perf_data {

// `attribute` is a perf_event_attr of any version.
void rewrite_attribute(std::span<char> attribute);

// `layout` is the record's own. `user` is used only if the sample has a stack dump or a deferred chain.
std::string rewrite_sample(const Region& record, const RecordLayout& layout, const target::Stack& user);

}  // namespace unspool::sources::perf_data
