#include "target/runtimes/v8/code_map.h"

#include <algorithm>
#include <array>
#include <utility>

namespace unspool::target::v8 {
namespace {

// A single one may be in code that has been freed, or that WebAssembly jumps through.
constexpr int most_strangers = 4;

}  // namespace

// A copy is a second mapping of the file, or else anonymous memory, which the kernel may have joined to a neighbour.
void CodeMap::find_copies(const AddressSpace& space, Memory& memory) {
  constexpr uint64_t page_size = 4096;
  constexpr size_t most_copies = 64;
  const std::vector<uint64_t> known = std::exchange(copies_, {builtins_.address});
  const Mapping* original = space.find(builtins_.address);
  if (original == nullptr || builtins_.empty()) return;
  const uint64_t size = (builtins_.size + page_size - 1) / page_size * page_size;
  const auto holds_copy = [&](uint64_t start) {
    std::array<uint8_t, 256> buffer;
    const Region first = memory.read(start, buffer);
    if (first.size != buffer.size()) return std::ranges::count(known, start) > 0;
    return builtins_.size >= first.size && std::ranges::equal(buffer, std::span(builtins_.data, first.size));
  };
  for (const Mapping& mapping : space.mappings()) {
    if (&mapping == original || mapping.end - mapping.start < builtins_.size || copies_.size() == most_copies) continue;
    if (mapping.module) {
      const uint64_t start = mapping.start + (original->offset_of(builtins_.address) - mapping.offset);
      if (original->module && mapping.module->path == original->module->path && mapping.contains(start))
        copies_.push_back(start);
    } else if (holds_copy(mapping.start)) {
      copies_.push_back(mapping.start);
    } else if (holds_copy(mapping.end - size)) {
      copies_.push_back(mapping.end - size);
    }
  }
}

// V8 may map each page of code on its own. Neighbours are joined, since every native frame is sought in the ranges.
bool CodeMap::update(const AddressSpace& space, Memory& memory) {
  constexpr uint64_t widest_gap = 1 << 20;
  if (std::exchange(space_version_, space.version()) == space.version()) return false;
  find_copies(space, memory);
  ranges_.clear();
  for (const uint64_t start : copies_) ranges_.push_back({start, builtins_.size});
  bool follows_own = false;
  for (const Mapping& mapping : space.mappings()) {
    const bool is_own = !mapping.module && owns(mapping);
    AddressRange& last = ranges_.back();
    if (is_own && follows_own && mapping.start - (last.start + last.size) <= widest_gap) {
      last.size = mapping.end - last.start;
    } else if (is_own) {
      ranges_.push_back({mapping.start, mapping.end - mapping.start});
    }
    follows_own = is_own;
  }
  return true;
}

bool CodeMap::owns(const Mapping& anonymous) const {
  const auto known = strangers_.find(anonymous.start);
  return known == strangers_.end() || known->second < most_strangers;
}

void CodeMap::report(const Mapping& anonymous, bool is_own) {
  constexpr size_t most_mappings = 1 << 16;
  if (strangers_.size() == most_mappings) strangers_.clear();
  int& count = strangers_[anonymous.start];
  if (is_own) count = -1;
  if (count >= 0 && ++count == most_strangers) space_version_.reset();
}

}  // namespace unspool::target::v8
