#include "target/runtimes/hotspot/code_cache.h"

#include <algorithm>
#include <utility>

#include "target/runtimes/hotspot/reading.h"
#include "unwind/arch/x86_64/traits.h"
#include "unwind/follow_code.h"

namespace unspool::target::hotspot {
namespace {

constexpr uint64_t most_bytes = 128 << 20;
constexpr unsigned many_replaced = 3;

}  // namespace

CodeCache::CodeCache(const Layout& layout, Memory& memory) : layout_(layout) {
  constexpr uint32_t most_heaps = 8;
  constexpr uint64_t largest_heap = uint64_t{2} << 30;
  const uint64_t list = field(memory, layout.heap_list + layout.array.data);
  const uint32_t count = std::min(field<uint32_t>(memory, layout.heap_list + layout.array.length), most_heaps);
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t heap = field(memory, list + 8 * i);
    const uint64_t start = field(memory, heap + layout.heap.memory + layout.heap.low_boundary);
    const uint64_t end = field(memory, heap + layout.heap.memory + layout.heap.high_boundary);
    const auto log2_segment_size = field<uint32_t>(memory, heap + layout.heap.log2_segment_size);
    if (start == 0 || end <= start || end - start > largest_heap || log2_segment_size > 16) continue;
    heaps_.push_back({{start, end - start},
                      field(memory, heap + layout.heap.segment_map + layout.heap.low_boundary),
                      log2_segment_size});
  }
}

std::vector<AddressRange> CodeCache::ranges() const {
  std::vector<AddressRange> ranges(heaps_.size());
  std::ranges::transform(heaps_, ranges.begin(), &Heap::range);
  return ranges;
}

void CodeCache::start_batch(const Batch& batch) {
  batch_ = batch;
  replaced_ /= 2;
  if (bytes_ < most_bytes) return;
  std::ranges::fill(slots_, std::pair<uint64_t, Site*>());
  sites_.clear();
  blobs_.clear();
  bytes_ = 0;
}

Site* CodeCache::find(Memory& memory, const Frame& frame) {
  const uint64_t address = frame.instruction();
  if (std::ranges::none_of(heaps_, [&](const Heap& heap) { return heap.range.contains(address); })) return nullptr;
  const uint64_t key = 2 * frame.pc + (frame.interrupted ? 1 : 0);
  if (Site* known = known_site(key)) {
    Site& site = *known;
    // Other code would have had to take the blob's place within moments, and to end a call at the same address.
    const bool is_trusted = site.has_descriptor && site.frame != nullptr && batch_.is_quiet && !site.blob->is_gone &&
                            batch_.follows_soon(site.blob->checked_ns);
    if (is_trusted || (site.blob->code.contains(address) && is_usable(memory, *site.blob, address))) return &site;
  }
  std::shared_ptr<CachedBlob> blob = find_blob(memory, address);
  if (!blob) return nullptr;
  const uint64_t offset = frame.pc - blob->code.start;
  const Scopes::Descriptor* descriptor = frame.interrupted ? nullptr : blob->scopes.first_from(offset);
  bytes_ += 2 * sizeof(Site);
  return &(sites_[key] = {std::move(blob), nullptr, descriptor != nullptr && descriptor->code_offset == offset, {}});
}

Site* CodeCache::known_site(uint64_t key) {
  auto& slot = slots_[key * 0x9e3779b97f4a7c15 >> (64 - log2_slots)];
  if (slot.first == key) return slot.second;
  const auto known = sites_.find(key);
  if (known == sites_.end()) return nullptr;
  slot = {key, &known->second};
  return slot.second;
}

// A blob that has just been freed is still the one that ran, unless another has taken its place.
bool CodeCache::is_usable(Memory& memory, CachedBlob& blob, uint64_t address) {
  if (blob.checked_ns == batch_.time_ns) return true;
  if (blob.is_gone) return false;
  if (blob.identity_now(layout_, memory).value_or(blob.identity) != blob.identity) {
    blob.is_gone = true;
    if (!batch_.follows_soon(blob.checked_ns) || find_blob_start(memory, address)) return false;
  }
  blob.checked_ns = batch_.time_ns;
  return true;
}

std::shared_ptr<CachedBlob> CodeCache::find_blob(Memory& memory, uint64_t address) {
  const auto known = blobs_.upper_bound(address);
  if (known != blobs_.end() && known->second->code.contains(address) && is_usable(memory, *known->second, address))
    return known->second;
  const std::optional<uint64_t> start = bytes_ < 2 * most_bytes ? find_blob_start(memory, address) : std::nullopt;
  std::optional<Blob> read = start ? read_blob(layout_, memory, *start) : std::nullopt;
  bytes_ += read ? sizeof(CachedBlob) + read->scopes.bytes() : 0;
  if (!read || !read->code.contains(address)) return nullptr;

  auto blob = std::make_shared<CachedBlob>(CachedBlob{std::move(*read), batch_.time_ns, 0, false, {}});
  // Where code is reused that quickly, a blob that was never seen may have had this place too.
  if ((batch_.has_unloaded || replaced_ >= many_replaced) && blob->is_method()) blob->unsure_ns = batch_.time_ns;
  const uint64_t end = blob->code.start + blob->code.size;
  for (auto old = blobs_.upper_bound(blob->code.start); old != blobs_.end() && old->second->code.start < end;) {
    if (batch_.follows_soon(old->second->checked_ns)) {
      blob->unsure_ns = batch_.time_ns;
      ++replaced_;
    }
    old->second->is_gone = true;
    old = blobs_.erase(old);
  }
  return blobs_[end] = std::move(blob);
}

// A heap's map has a byte for each segment: 0 where a block starts, 255 where it is free, or how far to step back.
std::optional<uint64_t> CodeCache::find_blob_start(Memory& memory, uint64_t address) const {
  constexpr int most_steps = 4096;
  constexpr uint8_t free_segment = 255;
  const auto heap = std::ranges::find_if(heaps_, [&](const Heap& one) { return one.range.contains(address); });
  if (heap == heaps_.end()) return std::nullopt;
  uint64_t segment = (address - heap->range.start) >> heap->log2_segment_size;
  for (int steps = 0; steps < most_steps; ++steps) {
    const uint8_t back = memory.read_value<uint8_t>(heap->segment_map + segment).value_or(free_segment);
    if (back == free_segment || back > segment) break;
    segment -= back;
    if (back != 0) continue;
    const uint64_t block = heap->range.start + (segment << heap->log2_segment_size);
    if (field<uint8_t>(memory, block + layout_.block.used) != 1) break;
    return block + layout_.block.bytes;
  }
  return std::nullopt;
}

// Later patches change the targets of calls and constants, but not what the code does to the stack.
Region CodeCache::code_of(Memory& memory, CachedBlob& blob) {
  if (blob.copy.empty() && bytes_ < 2 * most_bytes) {
    blob.copy = read_bytes(memory, blob.code.start, blob.code.size);
    bytes_ += blob.copy.size();
  }
  return region_of(blob.copy, blob.code.start);
}

const Row* CodeCache::row_at(Memory& memory, Site& site, const Frame& frame) {
  if (!site.row) {
    auto row = std::make_unique<Row>();
    if (follow_code<X86_64>(code_of(memory, *site.blob), frame, thorough_search, *row) < Confidence::guessed)
      row.reset();
    bytes_ += row ? sizeof(Row) : 0;
    site.row = std::move(row);
  }
  return site.row->get();
}

}  // namespace unspool::target::hotspot
