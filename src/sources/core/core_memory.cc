#include "sources/core/core_memory.h"

#include <elf.h>

namespace unspool::sources::core {

Region CoreMemory::view(uint64_t address, std::span<uint8_t> buffer) {
  constexpr int most_parts = 1024;
  uint64_t done = 0;
  for (int part = 0; part < most_parts && done < buffer.size(); ++part) {
    const uint64_t count = read_part(address + done, buffer.subspan(done));
    if (count == 0) break;
    done += count;
  }
  return {buffer.data(), done, address};
}

uint64_t CoreMemory::read_part(uint64_t address, std::span<uint8_t> buffer) const {
  const auto limit_to = [&](uint64_t size) { buffer = buffer.first(std::min<uint64_t>(buffer.size(), size)); };
  if (const Segment* segment = range_at(core_.segments, address)) {
    if ((segment->flags & (PF_R | PF_X)) == 0) return 0;
    if (const uint64_t within = address - segment->start; within < segment->dumped) {
      limit_to(segment->dumped - within);
      return bytes_.read(segment->offset + within, buffer);
    }
    limit_to(segment->end - address);
  }
  const auto found = contents_.find(range_at(core_.files, address));
  if (found == contents_.end()) return 0;
  const auto& [mapping, contents] = *found;
  limit_to(mapping->end - address);
  const Region part = contents->bytes().from(mapping->offset + (address - mapping->start), buffer.size());
  std::copy_n(part.data, part.size, buffer.data());
  return part.size;
}

}  // namespace unspool::sources::core
