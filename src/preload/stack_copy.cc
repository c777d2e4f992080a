#include "preload/stack_copy.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "library/system.h"
#include "preload/own_memory.h"
#include "unwind/arch/architectures.h"
#include "unwind/arch/registers.h"

namespace unspool::preload {
namespace {

using library::address_of;

constexpr uint64_t capacity = largest_record - record_size(sizeof(StackCopyRecord));
constexpr uint64_t unknown_size = 64 << 10;  // what is copied of a stack whose top is not known

// Of Go's thread-local variable, from the thread pointer; 0 until it is found.
constinit std::atomic<int64_t> g_offset = 0;

int read_whole(void* /*unused*/, __u64 address, void* bytes, __u32 size) {
  return read_own(address, bytes, size) == size ? 1 : 0;
}

uint64_t read_word(uint64_t address) {
  uint64_t word = 0;
  read_own(address, &word, sizeof word);
  return word;
}

// Returns sp.
uint64_t start_record(const ucontext_t* context, StackCopyRecord& record) {
  record = {};
  for (unsigned number = 0; number < HostArch::register_count; ++number)
    record.registers[number] = word_at(address_of(context) + HostArch::context_offsets[number]);
  return record.registers[HostArch::sp];
}

uint64_t add_part(StackCopyRecord& record, unsigned index, uint64_t start, uint64_t size) {
  uint64_t used = 0;
  for (unsigned earlier = 0; earlier < index; ++earlier) used += record.parts[earlier].size;
  record.parts[index] = {
      start, read_own(start, reinterpret_cast<uint8_t*>(&record + 1) + used, std::min(size, capacity - used))};
  return record.parts[0].size != 0 ? sizeof record + used + record.parts[index].size : 0;
}

bool search_tls(std::span<uint64_t> scratch, GoThread& thread) {
  const uint64_t thread_pointer = address_of(__builtin_thread_pointer());
  uint64_t start = has_link_register<HostArch> ? thread_pointer : thread_pointer - scratch.size_bytes();
  if (!library::is_readable(start)) start = library::page_of(thread_pointer);
  for (uint64_t i = read_own(start, scratch.data(), scratch.size_bytes()) / sizeof(uint64_t); i-- > 0;) {
    if (read_go_thread(read_whole, nullptr, scratch[i], &thread) == 0) continue;
    g_offset = static_cast<int64_t>(start + i * sizeof(uint64_t) - thread_pointer);
    return true;
  }
  return false;
}

// A thread library keeps the thread's descriptor just above its stack.
uint64_t size_of_system_stack(uint64_t sp) {
  const uint64_t to_descriptor = address_of(__builtin_thread_pointer()) - sp;
  return to_descriptor < capacity ? to_descriptor : unknown_size;
}

}  // namespace

uint64_t copy_stack(const ucontext_t* context, uint64_t walked_sp, bool is_complete, StackCopyRecord& record) {
  constexpr uint64_t outermost_frame = 512;
  const uint64_t sp = start_record(context, record);
  const uint64_t size = walked_sp - sp + (is_complete ? outermost_frame : unknown_size);
  return walked_sp >= sp && size <= capacity ? add_part(record, 0, sp, size) : 0;
}

// C code may use the register in which Go's keeps g, but not its thread-local variable. A thread of C's own has none,
// so each thread seeks it ever more rarely.
bool find_go_thread(const ucontext_t* context, std::span<uint64_t> scratch, GoThread& thread) {
  [[gnu::tls_model("initial-exec")]] constinit static thread_local uint32_t misses = 0;
  if (g_offset != 0)
    return read_go_thread(read_whole, nullptr, read_word(address_of(__builtin_thread_pointer()) + g_offset), &thread) !=
           0;
  const uint64_t g = word_at(address_of(context) + HostArch::context_offsets[HostArch::go_g_register]);
  return (std::has_single_bit(++misses) && search_tls(scratch, thread)) ||
         read_go_thread(read_whole, nullptr, g, &thread) != 0;
}

uint64_t copy_go_stacks(const ucontext_t* context, const GoThread& go, StackCopyRecord& record) {
  constexpr uint64_t scheduler_frames = 8 << 10;
  const uint64_t sp = start_record(context, record);
  record.go = go;
  if (is_on_goroutine_stack(&go, sp) != 0) {
    add_part(record, 0, sp, go.stack_top - sp);
    return add_part(record, 1, go.system_sp, size_of_system_stack(go.system_sp));
  }
  add_part(record, 0, sp, size_of_system_stack(sp));
  const uint64_t start = start_of_goroutine_copy(&go);
  const uint64_t size = add_part(record, 1, start, go.stack_top - start);
  if (go.system_sp - sp < unknown_size) return size;
  // In a signal's handler, which may have interrupted the system stack.
  return add_part(record, 2, go.system_sp - scheduler_frames, scheduler_frames + size_of_system_stack(go.system_sp));
}

}  // namespace unspool::preload
