#include "sources/heap/program_heap.h"

#include <algorithm>

#include "support/clock.h"

namespace unspool::sources {

using preload::HeapCall;

uint32_t ProgramHeap::add_stack(const preload::HeapStack& stack) {
  const auto [number, is_new] = stacks_.insert(stack.key | 1);
  if (is_new) number = accounts_.add(stack.is_of_mapping != 0);
  return is_new ? number : 0;
}

void ProgramHeap::take(const preload::HeapRecord& record, uint32_t time_ms) {
  if (has_left_) return;  // other threads may have been in the middle of a call
  const uint32_t* stack = record.stack != 0 ? stacks_.find(record.stack) : nullptr;
  const Block block = {record.size, stack != nullptr ? *stack : 0, time_ms};
  switch (record.call) {
    case HeapCall::alive:
    case HeapCall::fork: return;
    case HeapCall::leave: has_left_ = true; return release_all();
    case HeapCall::allocate:
      if (stack == nullptr || record.address == 0) return;
      accounts_.count(*stack, bytes_of(record.size), calls_of(record.size));
      return add_block(record.address, block);
    case HeapCall::free:
    case HeapCall::resize: {
      const std::optional<Block> freed = blocks_.take(record.address);
      freed ? release_block(*freed) : free_of_parent(record.address);
      if (record.call == HeapCall::resize)
        last_resized_.insert(record.tid + 1).first = {freed ? record.address : 0, freed.value_or(Block())};
      return;
    }
    case HeapCall::resize_failed:
      if (const auto last = last_resized_.take(record.tid + 1); last && last->first != 0)
        add_block(last->first, last->second);
      return;
    default: return take_mapping_call(record, block);
  }
}

void ProgramHeap::add_block(uint64_t address, const Block& block) {
  const auto [slot, is_new] = blocks_.insert(address);
  if (!is_new) {
    ++unseen_frees_;
    release_block(slot);
  }
  slot = block;
  const uint64_t bytes = bytes_of(block.size);
  live_.blocks += bytes;
  accounts_.hold(block.stack, bytes);
}

void ProgramHeap::free_of_parent(uint64_t address) {
  for (ProgramHeap* owner = parent_; owner != nullptr; owner = owner->parent_) {
    if (const Block* block = owner->blocks_.find(address)) {
      freed_of_parent_.insert(address).first = *block;
      return;
    }
  }
}

// What lies where this one has something else by now stays with the parent.
void ProgramHeap::inherit() {
  std::vector<uint64_t> addresses;
  parent_->blocks_.for_each([&](uint64_t address, const Block& /*block*/) { addresses.push_back(address); });
  for (const uint64_t address : addresses) {
    const bool is_freed = freed_of_parent_.take(address) == *parent_->blocks_.find(address);
    if (!is_freed && blocks_.find(address) != nullptr) continue;
    const Block block = parent_->blocks_.take(address).value_or(Block());
    parent_->release_block(block);
    if (!is_freed) add_block(address, block);
  }
  for (const auto& [address, mapping] : std::map(parent_->mappings_)) {
    const auto after = mappings_.lower_bound(address + mapping.size);
    if (after != mappings_.begin() && std::prev(after)->first + std::prev(after)->second.size > address) continue;
    parent_->unmap(address, mapping.size);
    add_mapping(address, mapping);
  }
}

void ProgramHeap::release_block(const Block& block) {
  const uint64_t bytes = bytes_of(block.size);
  live_.blocks -= bytes;
  accounts_.release(block.stack, bytes);
}

void ProgramHeap::take_mapping_call(const preload::HeapRecord& record, const Block& mapping) {
  Pieces pieces = unmap(record.address, record.size);
  switch (record.call) {
    case HeapCall::map:
    case HeapCall::reserve: return add_new_mapping(record.address, mapping);
    case HeapCall::commit:
    case HeapCall::decommit:
      for (const auto& [address, piece] : pieces) {
        if (record.call == HeapCall::commit && piece.stack != 0) {
          add_mapping(address, piece);
        } else {
          add_new_mapping(address, {piece.size, mapping.stack, mapping.time_ms});
        }
      }
      return;
    case HeapCall::remap: being_remapped_[record.tid] = std::move(pieces); return;
    case HeapCall::remapped:
      pieces = std::exchange(being_remapped_[record.tid], {});
      if (!pieces.empty()) add_new_mapping(record.address, pieces[0].second.stack != 0 ? mapping : Block{record.size});
      return;
    case HeapCall::remap_failed:
      for (const auto& [address, piece] : std::exchange(being_remapped_[record.tid], {})) add_mapping(address, piece);
      return;
    default: return;
  }
}

void ProgramHeap::add_mapping(uint64_t address, const Block& mapping) {
  if (mapping.size == 0 || !mappings_.emplace(address, mapping).second || mapping.stack == 0) return;
  live_.mappings += mapping.size;
  accounts_.hold(mapping.stack, mapping.size);
}

void ProgramHeap::add_new_mapping(uint64_t address, const Block& mapping) {
  if (mapping.stack != 0) accounts_.count(mapping.stack, mapping.size, 1);
  add_mapping(address, mapping);
}

// Returns the parts that were in the range.
ProgramHeap::Pieces ProgramHeap::unmap(uint64_t address, uint64_t size) {
  const uint64_t end = address + size;
  Pieces pieces;
  for (auto after = mappings_.lower_bound(end); end > address && after != mappings_.begin();
       after = mappings_.lower_bound(end)) {
    const auto [start, whole] = *std::prev(after);
    if (start + whole.size <= address) break;
    mappings_.erase(start);
    if (whole.stack != 0) {
      live_.mappings -= whole.size;
      accounts_.release(whole.stack, whole.size);
    }
    const uint64_t from = std::max(start, address);
    const uint64_t to = std::min(start + whole.size, end);
    add_mapping(start, {from - start, whole.stack, whole.time_ms});
    add_mapping(to, {start + whole.size - to, whole.stack, whole.time_ms});
    pieces.emplace_back(from, Block{to - from, whole.stack, whole.time_ms});
  }
  return pieces;
}

void ProgramHeap::list_live(uint64_t start_ns, uint32_t grain_ms, StackAccounts::Rows& rows) const {
  FlatMap<size_t> positions;
  const auto add = [&](const Block& block, uint64_t bytes) {
    const auto [position, is_new] = positions.insert(uint64_t{block.stack} << 32 | block.time_ms / grain_ms);
    if (is_new) {
      position = rows.size();
      rows.push_back({block.stack, heap_unfreed, start_ns + block.time_ms * millisecond});
    }
    ++rows[position].count;
    rows[position].weight += bytes;
  };
  blocks_.for_each([&](uint64_t /*address*/, const Block& block) { add(block, bytes_of(block.size)); });
  for (const auto& [address, mapping] : mappings_) {
    if (mapping.stack != 0) add(mapping, mapping.size);
  }
}

void ProgramHeap::release_all() {
  std::exchange(blocks_, {}).for_each([&](uint64_t /*address*/, const Block& block) { release_block(block); });
  unmap(0, UINT64_MAX);
}

}  // namespace unspool::sources
