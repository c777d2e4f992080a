#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "target/runtimes/hotspot/batch.h"
#include "target/runtimes/hotspot/blob.h"
#include "target/runtimes/managed_frame.h"
#include "unwind/frame.h"
#include "unwind/tables/row.h"

namespace unspool::target::hotspot {

struct CachedBlob : Blob {
  uint64_t checked_ns = 0;    // the batch in which it was last compared with the process
  uint64_t unsure_ns = 0;     // in this batch, its place may also have held other code
  bool is_gone = false;       // it has been freed, and serves no batch after `checked_ns`
  std::vector<uint8_t> copy;  // of its code, once that has been needed
};

// One pc in a blob, and what has been worked out about it.
struct Site {
  std::shared_ptr<CachedBlob> blob;
  const ManagedFrame* frame = nullptr;
  bool has_descriptor = false;              // a return address that the blob's scopes describe
  std::optional<std::unique_ptr<Row>> row;  // from following the code; null if that gave none
};

// The blobs that have been met. They are read after the sample, so one may have been freed or replaced in between.
class CodeCache {
 public:
  CodeCache(const Layout& layout, Memory& memory);

  std::vector<AddressRange> ranges() const;

  // Sites last until the next call.
  void start_batch(const Batch& batch);

  // Null unless the frame's pc is in the code of a blob.
  Site* find(Memory& memory, const Frame& frame);

  // Empty if it cannot be read.
  Region code_of(Memory& memory, CachedBlob& blob);

  const Row* row_at(Memory& memory, Site& site, const Frame& frame);

 private:
  struct Heap {
    AddressRange range;
    uint64_t segment_map = 0;
    unsigned log2_segment_size = 0;
  };

  Site* known_site(uint64_t key);
  bool is_usable(Memory& memory, CachedBlob& blob, uint64_t address);
  std::shared_ptr<CachedBlob> find_blob(Memory& memory, uint64_t address);
  std::optional<uint64_t> find_blob_start(Memory& memory, uint64_t address) const;

  const Layout& layout_;
  std::vector<Heap> heaps_;
  std::map<uint64_t, std::shared_ptr<CachedBlob>> blobs_;  // by the end of their code; disjoint
  std::unordered_map<uint64_t, Site> sites_;               // by twice the pc, plus one if it is interrupted
  Batch batch_;
  unsigned replaced_ = 0;  // blobs whose place was taken soon after they ran; it halves with each batch
  uint64_t bytes_ = 0;

  // A slot for each of the latest sites. It takes one cache miss, where the map takes three.
  static constexpr unsigned log2_slots = 14;
  std::vector<std::pair<uint64_t, Site*>> slots_{size_t{1} << log2_slots};
};

}  // namespace unspool::target::hotspot
