#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "preload/protocol/heap_ring.h"
#include "sources/heap/flat_map.h"
#include "sources/heap/stack_accounts.h"

namespace unspool::sources {

// The live blocks and anonymous mappings of one program. Those that a child shares with its parent count as the
// parent's, for as long as that lives.
class ProgramHeap {
 public:
  // `interval` is the HeapRing's.
  ProgramHeap(StackAccounts& accounts, uint64_t interval) : accounts_(accounts), interval_(interval) {}

  // The stack's number in the accounts, or 0 if it has been added before.
  uint32_t add_stack(const preload::HeapStack& stack);

  // In the order of their sequence numbers. `time_ms` counts from any start.
  void take(const preload::HeapRecord& record, uint32_t time_ms);

  // For a record that is soon to be taken.
  [[gnu::always_inline]] void prefetch(const preload::HeapRecord& record) const {
    blocks_.prefetch(record.address);
    stacks_.prefetch(record.stack);
  }

  // A row of heap-unfreed for each stack, and for each `grain_ms` in which it has allocated what is live.
  void list_live(uint64_t start_ns, uint32_t grain_ms, StackAccounts::Rows& rows) const;

  // Null once the parent has ended.
  ProgramHeap* parent() const { return parent_; }
  void set_parent(ProgramHeap* parent) { parent_ = parent; }

  // At the parent's end: takes over what it has, but for blocks that this one has freed, which are released.
  void inherit();

  // For the program's end.
  void release_all();

  size_t block_count() const { return blocks_.size() + mappings_.size(); }
  const LiveBytes& live() const { return live_; }

  // Blocks whose address was given out again with no free in between.
  uint64_t unseen_frees() const { return unseen_frees_; }

 private:
  struct Block {
    uint64_t size = 0;
    uint32_t stack = 0;  // 0 for a mapping that allows no access, and so counts for nothing
    uint32_t time_ms = 0;

    bool operator==(const Block&) const = default;
  };

  using Pieces = std::vector<std::pair<uint64_t, Block>>;  // with their addresses

  // How many blocks of this size one sample stands for.
  double calls_of(uint64_t size) const {
    if (interval_ == 0) return 1;
    return -1 / std::expm1(-static_cast<double>(size + preload::sampled_overhead) / static_cast<double>(interval_));
  }

  uint64_t bytes_of(uint64_t size) const {
    return interval_ == 0 ? size : std::llround(static_cast<double>(size) * calls_of(size));
  }

  void add_block(uint64_t address, const Block& block);
  void free_of_parent(uint64_t address);
  void release_block(const Block& block);
  void take_mapping_call(const preload::HeapRecord& record, const Block& mapping);
  void add_mapping(uint64_t address, const Block& mapping);
  void add_new_mapping(uint64_t address, const Block& mapping);
  Pieces unmap(uint64_t address, uint64_t size);

  StackAccounts& accounts_;
  const uint64_t interval_;
  FlatMap<uint32_t> stacks_;  // their numbers, by key
  FlatMap<Block> blocks_;     // by address
  std::map<uint64_t, Block> mappings_;
  FlatMap<std::pair<uint64_t, Block>> last_resized_;  // these two by thread
  std::unordered_map<uint32_t, Pieces> being_remapped_;
  ProgramHeap* parent_ = nullptr;
  FlatMap<Block> freed_of_parent_;  // by address
  LiveBytes live_;
  uint64_t unseen_frees_ = 0;
  bool has_left_ = false;
};

}  // namespace unspool::sources
