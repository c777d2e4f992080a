#pragma once

#include <utility>
#include <vector>

#include "sources/event.h"

namespace unspool::sources {

template <class... Events>
std::vector<Event> batch(Events... events) {
  std::vector<Event> all;
  (all.push_back(std::move(events)), ...);
  return all;
}

// Its stack has a size, but no bytes.
inline Event sample_at(uint64_t time_ns, uint32_t pid = 1, uint64_t stack_size = 0) {
  Event event = {time_ns, pid, pid};
  event.what.emplace<Sampled>().user.stack.size = stack_size;
  return event;
}

inline Event mapping_at(uint64_t time_ns, uint32_t pid, uint64_t start, uint64_t end) {
  return {time_ns, pid, pid, Mapped{{.start = start, .end = end, .executable = true}}};
}

}  // namespace unspool::sources
