#include "target/moved_code.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "target/live_memory.h"
#include "target/memory_image.h"

namespace unspool::target {
namespace {

constexpr uint64_t page_size = 4096;
constexpr size_t most_neighbours = 4;

std::optional<Mapping> code_within(const MappingInfo& memory, const std::shared_ptr<Module>& module, uint64_t bias) {
  for (const binary::CodeSegment& segment : module->binary->code_segments()) {
    const uint64_t start = std::max(memory.start, segment.address + bias);
    const uint64_t end = std::min(memory.end, segment.address + bias + segment.size);
    if (start < end) return Mapping{start, end, segment.offset + (start - bias - segment.address), module};
  }
  return std::nullopt;
}

// A debugger or a tracer may have changed a few bytes.
bool holds_same_code(pid_t pid, const Mapping& mapping) {
  std::array<uint8_t, page_size> buffer;
  const Region stored =
      mapping.module->binary->file().bytes().from(mapping.offset, std::min(page_size, mapping.end - mapping.start));
  const Region loaded = LiveMemory(pid).read(mapping.start, std::span(buffer).first(stored.size));
  const uint64_t same = std::transform_reduce(loaded.data, loaded.data + loaded.size, stored.data, uint64_t{0},
                                              std::plus(), std::equal_to());
  return same > stored.size / 10 * 9;
}

size_t index_of(const MappingInfo& memory, std::span<const MappingInfo> all) {
  return std::ranges::upper_bound(all, memory.start, {}, &MappingInfo::end) - all.begin();
}

}  // namespace

std::optional<Mapping> find_moved_code(pid_t pid, const MappingInfo& memory, std::span<const MappingInfo> all,
                                       ModuleStore& modules) {
  constexpr uint64_t largest_gap = 2 << 20;  // by which a linker aligns segments
  const size_t own = index_of(memory, all);
  for (size_t i = own - std::min(own, most_neighbours); i < std::min(all.size(), own + most_neighbours); ++i) {
    const MappingInfo& neighbour = all[i];
    if (!neighbour.path.starts_with('/') || neighbour.end + largest_gap < memory.start ||
        memory.end + largest_gap < neighbour.start) {
      continue;
    }
    const std::shared_ptr<Module> module = modules.find(pid, neighbour);
    if (!module || !module->binary) continue;
    const ElfImage& image = module->binary->image();
    for (unsigned index = 0; index < image.segment_count(); ++index) {
      const Elf64_Phdr load = image.segment(index);
      if (load.p_type != PT_LOAD || neighbour.offset + page_size - load.p_offset >= load.p_filesz + page_size) continue;
      const uint64_t bias = neighbour.start - neighbour.offset - (load.p_vaddr - load.p_offset);
      std::optional<Mapping> code = code_within(memory, module, bias);
      if (code && holds_same_code(pid, *code)) return code;
    }
  }
  return std::nullopt;
}

std::optional<Mapping> find_unpacked_code(pid_t pid, const MappingInfo& memory, std::span<const MappingInfo> all,
                                          ModuleStore& modules) {
  const size_t own = index_of(memory, all);
  for (size_t back = 0; back <= std::min(own, most_neighbours) && own < all.size(); ++back) {
    uint64_t bias = 0;
    std::shared_ptr<binary::Binary> binary = rebuild_from_header(pid, all[own - back].start, memory.start, bias);
    if (binary) return code_within(memory, modules.add_unpacked(std::move(binary)), bias);
  }
  return std::nullopt;
}

}  // namespace unspool::target
