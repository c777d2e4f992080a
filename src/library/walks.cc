// The API's walks. Those that can start at their caller begin in assembly, which adds that caller's registers.

#include <unspool/unspool.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "library/contexts.h"
#include "library/declared_stacks.h"
#include "library/local_walk.h"
#include "unwind/array_sink.h"

namespace unspool::library {

UNSPOOL_THREAD_LOCAL constinit thread_local ThreadStack thread_stack;
constinit std::atomic<unspool_caching> caching_level = UNSPOOL_CACHE_ALL;

namespace {

static_assert(UNSPOOL_METHOD_CODE == static_cast<int>(Method::code) &&
              UNSPOOL_METHOD_SIGNAL_FRAME == static_cast<int>(Method::signal_frame));
static_assert(UNSPOOL_END_STOPPED == static_cast<int>(Ending::depth_limit) &&
              UNSPOOL_END_STACK_LOOP == static_cast<int>(Ending::stack_loop));

// The frames that are skipped have negative indices, and pass through the first element.
struct SkippingSink {
  void** pcs;
  int64_t first;
  int64_t next;
  int64_t end;

  uint64_t count() const { return next - first; }
  uint64_t room() const { return end - next; }
  void add(const Frame& frame) { pcs[std::max<int64_t>(next++, 0)] = reinterpret_cast<void*>(frame.pc); }

  uint64_t array_room() const { return next < 0 ? 0 : room(); }
  void** next_addresses() const { return pcs + next; }
  void advance(uint64_t added) { next += static_cast<int64_t>(added); }
};

struct CallbackSink {
  unspool_callback callback;
  void* data;
  uint64_t size = 0;
  bool stopped = false;

  uint64_t count() const { return size; }
  uint64_t room() const { return stopped ? 0 : 1; }

  void add(const Frame& position) {
    const unspool_frame frame = {reinterpret_cast<void*>(position.pc), reinterpret_cast<void*>(position.sp),
                                 static_cast<unspool_method>(position.method), position.interrupted ? 1 : 0};
    stopped = callback(&frame, data) != 0;
    ++size;
  }
};

template <class Sink>
[[gnu::noinline, gnu::flatten]] Ending fill_rest(HostRegisters& registers, Frame& frame, Sink& sink) {
  return LocalWalk(registers, frame.interrupted).walker().walk_from(frame, sink);
}

Frame first_frame(const HostRegisters& registers, bool interrupted) {
  return {registers.values[HostArch::pc], registers.values[HostArch::sp], registers.values[HostArch::fp],
          Method::context, interrupted};
}

// Most walks of a warm process are predicted to their end, and need none of a LocalWalk's state. If this one is not,
// `frame` becomes the first that was not added.
template <class Sink>
[[gnu::always_inline]] inline bool fill_all(Frame& frame, Sink& sink) {
  LiveStack::Window stack = {thread_stack.known()};
  if (!stack.contains(frame.sp)) [[unlikely]] {
    const AddressRange declared = find_declared_stack(frame.sp, thread_stack.last_declared);
    stack = {memory_at(declared.start, declared.size)};
  }
  WarmCode code;
  const bool is_whole = !stack.empty() && caching_level.load(std::memory_order_relaxed) == UNSPOOL_CACHE_ALL &&
                        PredictedWalk<HostArch, LiveStack::Window, WarmCode>(stack, code).run(frame, sink) &&
                        sink.room() != 0;
  if (is_whole) [[likely]]
    sink.add(frame);
  return is_whole;
}

// The predicted part has a large frame, which must be gone before a search needs the stack. So it is either a call of
// its own, as here, or it ends in a tail call.
[[gnu::noinline, gnu::flatten]] bool fill_all_apart(Frame& frame, SkippingSink& sink) {
  Frame own_frame = frame;  // copies can live in registers
  SkippingSink own_sink = sink;
  const bool is_whole = fill_all(own_frame, own_sink);
  frame = own_frame;
  sink = own_sink;
  return is_whole;
}

struct Extent {
  int count;
  int max;
};

// Its arguments fit the registers.
[[gnu::noinline]] int finish_backtrace(HostRegisters& registers, void** pcs, Extent extent, uint64_t pc, uint64_t sp,
                                       uint64_t fp) {
  ArraySink sink = {pcs, pcs + extent.count, pcs + extent.max};
  Frame frame = {pc, sp, fp, Method::context, false};
  fill_rest(registers, frame, sink);
  return static_cast<int>(sink.count());
}

// Replaces the caller's registers if `start` names others, and returns whether the pc was interrupted.
bool load_start(const unspool_start& start, HostRegisters& registers) {
  if (start.ucontext != nullptr) return load_context(start.ucontext, registers);
  if (start.sp == nullptr) return false;
  registers.known = 0;
  registers.set(HostArch::pc, HostArch::strip_return_address(address_of(start.pc)));
  registers.set(HostArch::sp, address_of(start.sp));
  registers.set(HostArch::fp, address_of(start.fp));
  return start.interrupted != 0;
}

}  // namespace
}  // namespace unspool::library

using namespace unspool;
using namespace unspool::library;

extern "C" {

[[gnu::used, gnu::flatten]] int unspool_local_backtrace(void** pcs, int max, void* /*unused*/, void* /*unused*/,
                                                        HostRegisters* caller) {
  if (pcs == nullptr || max <= 0) [[unlikely]]
    return 0;
  ArraySink sink = {pcs, pcs, pcs + max};
  Frame frame = first_frame(*caller, false);
  if (fill_all(frame, sink) || sink.room() == 0) [[likely]]
    return static_cast<int>(sink.count());
  return finish_backtrace(*caller, pcs, {static_cast<int>(sink.count()), max}, frame.pc, frame.sp, frame.fp);
}

[[gnu::used, gnu::flatten]] unspool_end unspool_local_walk(const void* ucontext, unspool_callback callback, void* data,
                                                           void* /*unused*/, HostRegisters* registers) {
  if (callback == nullptr) return UNSPOOL_END_STOPPED;
  const bool interrupted = ucontext != nullptr && load_context(ucontext, *registers);
  CallbackSink sink = {callback, data};
  return static_cast<unspool_end>(LocalWalk(*registers, interrupted).walker().walk(sink));
}

[[gnu::used, gnu::flatten]] int unspool_local_capture(const unspool_start* start, void** pcs, int max, unspool_end* end,
                                                      HostRegisters* registers) {
  const int64_t skipped = start != nullptr ? std::max(start->skip, 0) : 0;
  SkippingSink sink = {pcs, -skipped, -skipped, max};
  Ending ending = Ending::depth_limit;
  if (pcs != nullptr && max > 0) {
    const bool interrupted = start != nullptr && load_start(*start, *registers);
    Frame frame = first_frame(*registers, interrupted);
    ending = !interrupted && fill_all_apart(frame, sink) ? Ending::complete : fill_rest(*registers, frame, sink);
  }
  if (end != nullptr) *end = ending == Ending::depth_limit ? UNSPOOL_END_BUFFER_FULL : static_cast<unspool_end>(ending);
  return static_cast<int>(std::max<int64_t>(sink.next, 0));
}

int unspool_backtrace_from(const void* ucontext, void** pcs, int max) {
  if (ucontext == nullptr || pcs == nullptr || max <= 0) return 0;
  HostRegisters registers;
  const bool interrupted = load_context(ucontext, registers);
  ArraySink sink = {pcs, pcs, pcs + max};
  Frame frame = first_frame(registers, interrupted);
  fill_rest(registers, frame, sink);
  return static_cast<int>(sink.count());
}

}  // extern "C"
