// Wrappers of mmap() and its kin. Every call is recorded, but for the allocator's own, whose blocks are counted. Each
// has its symbol from a label, so that it does not clash with libc's declaration.

#include <sys/mman.h>

#include "library/system.h"
#include "library/wrapped.h"
#include "preload/heap/call_writer.h"
#include "preload/heap/sampling.h"

namespace unspool::preload {
namespace {

using library::address_of;
using library::Wrapped;

constinit Wrapped<void*(void*, size_t, int, int, int, off_t)> next_mmap("mmap");
constinit Wrapped<int(void*, size_t)> next_munmap("munmap");
constinit Wrapped<int(void*, size_t, int)> next_mprotect("mprotect");
constinit Wrapped<void*(void*, size_t, size_t, int, void*)> next_mremap("mremap");

[[gnu::constructor]] void find_mapping_functions() {
  next_mmap.find();
  next_munmap.find();
  next_mprotect.find();
  next_mremap.find();
}

uint64_t page_mask() { return library::auxiliary_value(AT_PAGESZ) - 1; }
uint64_t in_whole_pages(uint64_t size) { return (size + page_mask()) & ~page_mask(); }

[[gnu::always_inline]] inline bool is_programs_call() { return !is_within_allocator(__builtin_return_address(0)); }

}  // namespace

#pragma GCC visibility push(default)
void* wrap_mmap(void* wanted, size_t size, int protection, int flags, int file, off_t offset) asm("mmap");
void* wrap_mmap(void* wanted, size_t size, int protection, int flags, int file, off_t offset) {
  void* const start = next_mmap.find()(wanted, size, protection, flags, file, offset);
  if (start == MAP_FAILED || !is_programs_call()) return start;
  if ((flags & MAP_ANONYMOUS) == 0) {
    write_call(HeapCall::unmap, address_of(start), in_whole_pages(size));
  } else if (protection == PROT_NONE) {
    write_call(HeapCall::reserve, address_of(start), in_whole_pages(size));
  } else {
    write_call_with_stack(HeapCall::map, address_of(start), in_whole_pages(size),
                          reinterpret_cast<uint64_t>(next_mmap.find()));
  }
  return start;
}

[[gnu::alias("mmap")]] void* wrap_mmap64(void*, size_t, int, int, int, off_t) asm("mmap64");

int wrap_munmap(void* start, size_t size) asm("munmap");
int wrap_munmap(void* start, size_t size) {
  if ((address_of(start) & page_mask()) == 0 && is_programs_call())
    write_call(HeapCall::unmap, address_of(start), in_whole_pages(size));
  return next_munmap.find()(start, size);
}

int wrap_mprotect(void* start, size_t size, int protection) asm("mprotect");
int wrap_mprotect(void* start, size_t size, int protection) {
  const int result = next_mprotect.find()(start, size, protection);
  if (result != 0 || !is_programs_call()) return result;
  if (protection == PROT_NONE) {
    write_call(HeapCall::decommit, address_of(start), in_whole_pages(size));
  } else {
    write_call_with_stack(HeapCall::commit, address_of(start), in_whole_pages(size),
                          reinterpret_cast<uint64_t>(next_mprotect.find()));
  }
  return result;
}

// Its last argument is optional, but is passed like any other.
void* wrap_mremap(void* start, size_t size, size_t new_size, int flags, void* wanted) asm("mremap");
void* wrap_mremap(void* start, size_t size, size_t new_size, int flags, void* wanted) {
  if (!is_programs_call()) return next_mremap.find()(start, size, new_size, flags, wanted);
  write_call(HeapCall::remap, address_of(start), in_whole_pages(size));
  void* const moved = next_mremap.find()(start, size, new_size, flags, wanted);
  if (moved == MAP_FAILED) {
    write_call(HeapCall::remap_failed);
  } else {
    write_call_with_stack(HeapCall::remapped, address_of(moved), in_whole_pages(new_size),
                          reinterpret_cast<uint64_t>(next_mremap.find()));
  }
  return moved;
}
#pragma GCC visibility pop

}  // namespace unspool::preload
