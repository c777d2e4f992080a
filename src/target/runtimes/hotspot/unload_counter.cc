#include "target/runtimes/hotspot/unload_counter.h"

#include <algorithm>

#include "target/runtimes/hotspot/reading.h"

namespace unspool::target::hotspot {

// The offsets are those of the hsperfdata format, version 2.
uint64_t find_unload_counter(Memory& memory, uint64_t counters) {
  constexpr uint32_t most_entries = 4096;
  constexpr uint64_t first_entry = 24;
  constexpr uint64_t entry_count = 28;
  constexpr uint64_t entry_name = 4;
  constexpr uint64_t entry_data = 16;
  uint64_t entry = counters + field<uint32_t>(memory, counters + first_entry);
  for (uint32_t rest = std::min(field<uint32_t>(memory, counters + entry_count), most_entries); rest > 0; --rest) {
    if (read_c_string(memory, entry + field<uint32_t>(memory, entry + entry_name)) == "java.cls.unloadedClasses")
      return entry + field<uint32_t>(memory, entry + entry_data);
    entry += field<uint32_t>(memory, entry);
  }
  return 0;
}

}  // namespace unspool::target::hotspot
