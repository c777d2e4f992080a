#include "preload/python_frames.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <optional>

#include "library/system.h"
#include "preload/own_memory.h"
#include "target/runtimes/python/layouts.h"

// The loader leaves these null in other programs.
// NOLINTBEGIN: their names are given
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] extern const uint8_t _PyRuntime[];
[[gnu::weak]] extern const unsigned long Py_Version;
[[gnu::weak]] void PyIter_Send();
[[gnu::weak]] void PyFrame_GetCode();
[[gnu::weak]] void PyConfig_Read();
[[gnu::weak]] void* PyGILState_GetThisThreadState();
[[gnu::weak]] void* PyThreadState_GetUnchecked();
[[gnu::weak]] void* _PyThreadState_UncheckedGet();
}
#pragma GCC visibility pop
// NOLINTEND

namespace unspool::preload {
namespace {

using library::address_of;

constinit std::optional<PythonLayout> layout;
constinit std::atomic<uint64_t> sent_code[1 << 13] = {};  // each at its own hash

// Frames may be half written at a signal, and another thread frees them if the interpreter ends. So they are read
// through the kernel, a block at a time.
struct BlockCache {
  static constexpr uint64_t block_size = 512;
  static constexpr uint64_t block_count = 32;

  uint64_t addresses[block_count] = {};
  uint8_t blocks[block_count][block_size];
};

// All reads are of whole words.
void copy_words(void* to, const void* from, uint32_t size) {
  for (uint32_t i = 0; i < size; i += 8)
    __builtin_memcpy(static_cast<uint8_t*>(to) + i, static_cast<const uint8_t*>(from) + i, 8);
}

int read_through(void* context, __u64 address, void* bytes, __u32 size) {
  BlockCache& cache = *static_cast<BlockCache*>(context);
  const uint64_t offset = address % BlockCache::block_size;
  if (offset + size > BlockCache::block_size) return read_own(address, bytes, size) == size ? 1 : 0;
  const uint64_t start = address - offset;
  const uint64_t index = (start * library::golden_ratio >> 32) % BlockCache::block_count;
  if (start == 0) return 0;
  if (cache.addresses[index] != start) {
    if (read_own(start, cache.blocks[index], BlockCache::block_size) == 0) return 0;
    cache.addresses[index] = start;
  }
  copy_words(bytes, &cache.blocks[index][offset], size);
  return 1;
}

// For a thread that holds the interpreter's lock, and has made a call.
int read_directly(void* /*unused*/, __u64 address, void* bytes, __u32 size) {
  constexpr uint64_t first_page = 4096;
  if (address < first_page) return 0;
  copy_words(bytes, reinterpret_cast<const void*>(address), size);
  return 1;
}

// Returns whether the cursor has reached its end.
template <ReadTarget Read, class Visit>
bool for_each_frame(void* context, uint64_t state, uint64_t most_frames, Visit visit) {
  FrameCursor cursor = {};
  int step = python_enter_thread(Read, context, &*layout, state, &cursor) != 0 ? cursor_has_frame : cursor_at_end;
  for (CopiedFrame frame = {}; step == cursor_has_frame && most_frames-- > 0;) {
    step = python_next_frame(Read, context, &*layout, &cursor, &frame);
    if (step == cursor_has_frame) visit(frame);
  }
  return step == cursor_at_end;
}

// Returns their end.
uint8_t* add_objects_if_new(const CopiedFrame& frame, BlockCache& cache, uint8_t* next, const uint8_t* end) {
  constexpr uint64_t largest_object = 16 << 10;
  const uint64_t hash = python_mix(frame.words[python_identity], own_pid());
  std::atomic<uint64_t>& sent = sent_code[(hash >> 32) % std::size(sent_code)];
  if (frame.words[python_code] == 0 || sent == hash) return next;
  ObjectExtent objects[python_object_count];
  python_objects_of(read_through, &cache, &*layout, frame.words[python_code], objects);
  uint8_t* const first = next;
  for (ObjectExtent object : objects) {
    object.size = std::min<uint64_t>(object.size, largest_object);
    if (next + sizeof object + object.size + 8 > end) return first;
    object.size = read_own(object.address, next + sizeof object, object.size);
    *reinterpret_cast<ObjectExtent*>(next) = object;
    next += sizeof object + (object.size + 7) / 8 * 8;
  }
  sent = hash;
  return next;
}

}  // namespace

void find_python() {
  if (_PyRuntime == nullptr || PyGILState_GetThisThreadState == nullptr) return;
  const target::python::VersionSigns signs = {&Py_Version != nullptr ? Py_Version : 0, PyIter_Send != nullptr,
                                              PyFrame_GetCode != nullptr, PyConfig_Read != nullptr};
  layout = target::python::find_layout(signs.minor(),
                                       {_PyRuntime, target::python::debug_offsets_size, address_of(_PyRuntime)});
}

uint64_t hash_python_frames(std::span<void*> scratch) {
  void* state = layout ? PyGILState_GetThisThreadState() : nullptr;
  if (state == nullptr || scratch.size_bytes() < sizeof(BlockCache)) return 0;
  uint64_t hash = 0;
  const auto add = [&](const CopiedFrame& frame) {
    if (frame.words[python_code] != 0)
      hash = python_mix(python_mix(hash, frame.words[python_identity]), frame.words[python_position]);
  };
  const auto running_state = layout->minor >= 13 ? PyThreadState_GetUnchecked : _PyThreadState_UncheckedGet;
  if (running_state != nullptr && running_state() == state) {
    for_each_frame<read_directly>(nullptr, address_of(state), max_copied_frames, add);
  } else {
    for_each_frame<read_through>(new (static_cast<void*>(scratch.data())) BlockCache, address_of(state),
                                 max_copied_frames, add);
  }
  return hash;
}

uint64_t add_python_frames(RecordWriter& writer, uint64_t size) {
  if (!layout) return size;
  uint8_t* const start = writer.payload<uint8_t>() + (size + 7) / 8 * 8;
  uint8_t* const end = writer.payload<uint8_t>() + (largest_record - sizeof(Record) - sizeof(BlockCache));
  if (start + sizeof(TickPart) > end) return size;
  auto* cache = new (end) BlockCache;
  auto* frames = reinterpret_cast<CopiedFrame*>(start + sizeof(TickPart));
  const uint64_t room = std::min<uint64_t>(max_copied_frames, (end - start - sizeof(TickPart)) / sizeof(CopiedFrame));
  uint32_t count = 0;
  const uint64_t state = address_of(PyGILState_GetThisThreadState());
  const bool is_whole = state == 0 || for_each_frame<read_through>(cache, state, room, [&](const CopiedFrame& frame) {
                          frames[count++] = frame;
                        });
  *reinterpret_cast<TickPart*>(start) = {count, tick_of_python, static_cast<uint8_t>(is_whole), 0};
  auto* next = reinterpret_cast<uint8_t*>(frames + count);
  for (const CopiedFrame& frame : std::span(frames, count)) next = add_objects_if_new(frame, *cache, next, end);
  writer.record().tick_size = static_cast<uint32_t>(next - start);
  return next - writer.payload<uint8_t>();
}

}  // namespace unspool::preload
