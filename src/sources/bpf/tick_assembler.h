#pragma once

// The recorder's side of sources/bpf/tick_frames.h.

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "sources/bpf/bpf_object.h"
#include "sources/bpf/messages.h"
#include "target/snapshot.h"

namespace unspool::sources {

// It does nothing for a process that has ended.
void publish_tick_layout(const BpfObject& object, pid_t pid, const TickLayout& layout);

// Puts the pages of one sample together.
class TickAssembler {
 public:
  // The rest of its message follows the header.
  void add(const TickHeader& header);

  // Its objects last until the next change.
  target::TickCopy result() const;

  void clear();

 private:
  target::TickCopy copy_;  // its objects have no data yet
  std::vector<uint8_t> bytes_;
};

}  // namespace unspool::sources
