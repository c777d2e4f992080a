#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "preload/protocol/heap_ring.h"
#include "sources/preloaded/sampler_ring.h"

namespace unspool::sources {

// The recorder's side of the lanes. A wild store in the target can reach them, so it keeps its own positions.
class LaneReader {
 public:
  LaneReader(preload::HeapRing& ring, uint32_t lane_count) {
    lanes_.reserve(lane_count);
    for (uint32_t index = 0; index < lane_count; ++index) lanes_.push_back({&ring.lane(index)});
  }

  // Takes in what has been published, and frees the lanes of writers that have died. Returns the most records that wait
  // in one lane.
  uint64_t refresh() {
    uint64_t most = 0;
    for (Lane& lane : lanes_) {
      if (uint32_t holder = lane.shared->holder; holder != 0 && is_gone(holder))
        lane.shared->holder.compare_exchange_strong(holder, 0);
      lane.end = std::clamp<uint64_t>(lane.shared->head, lane.next, lane.next + preload::lane_capacity);
      most = std::max(most, lane.end - lane.next);
    }
    return most;
  }

  // In any order, and they stay.
  template <class Visit>
  void peek(Visit visit) const {
    for (const Lane& lane : lanes_) {
      for (uint64_t position = lane.next; position < lane.end; ++position) visit(lane.at(position));
    }
  }

  // Gives the records whose sequence numbers are below `limit`, in that order, each with a later one of its lane.
  template <class Take>
  void merge(uint64_t limit, Take take) {
    constexpr uint64_t lookahead = 12;
    const auto is_later = [](const Head& a, const Head& b) { return a.sequence > b.sequence; };
    std::vector<Head> heads;
    const auto offer = [&](Lane& lane) {
      if (lane.next == lane.end || lane.at(lane.next).sequence >= limit) return;
      heads.push_back({lane.at(lane.next).sequence, &lane});
      std::ranges::push_heap(heads, is_later);
    };
    std::ranges::for_each(lanes_, offer);
    while (!heads.empty()) {
      std::ranges::pop_heap(heads, is_later);
      Lane& lane = *heads.back().lane;
      heads.pop_back();
      const uint64_t until = heads.empty() ? limit : heads.front().sequence;
      do {
        __builtin_prefetch(&lane.at(lane.next + 4 * lookahead));
        take(preload::HeapRecord(lane.at(lane.next)), lane.at(std::min(lane.next + lookahead, lane.end - 1)));
        ++lane.next;
      } while (lane.next < lane.end && lane.at(lane.next).sequence < until);
      offer(lane);
    }
    for (const Lane& lane : lanes_) lane.shared->tail.store(lane.next, std::memory_order_release);
  }

 private:
  struct Lane {
    preload::HeapLane* shared = nullptr;
    uint64_t next = 0;
    uint64_t end = 0;

    const preload::HeapRecord& at(uint64_t position) const {
      return shared->records[position % preload::lane_capacity];
    }
  };

  struct Head {
    uint64_t sequence = 0;
    Lane* lane = nullptr;
  };

  std::vector<Lane> lanes_;
};

}  // namespace unspool::sources
