// Wrappers of the malloc() family, and of new and delete. Each has its symbol from a label, so that it does not clash
// with libc's declaration.

#include "preload/heap/allocator_wrappers.h"

#include <dlfcn.h>
#include <elf.h>

#include "library/system.h"
#include "library/wrapped.h"
#include "preload/heap/sampling.h"

// clang-format off
#define UNSPOOL_NEW_FUNCTIONS(X) \
  X(_Znwm) X(_ZnwmRKSt9nothrow_t) X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) \
  X(_Znam) X(_ZnamRKSt9nothrow_t) X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define UNSPOOL_DELETE_FUNCTIONS(X) \
  X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) \
  X(_ZdlPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
  X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) \
  X(_ZdaPvSt11align_val_t) X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t) \
  X(dallocx) X(sdallocx) \
  X(mi_free) X(mi_cfree) X(mi_free_size) X(mi_free_aligned) X(mi_free_size_aligned) \
  X(tc_free) X(tc_cfree) X(tc_free_sized) \
  X(tc_delete) X(tc_delete_sized) X(tc_delete_nothrow) \
  X(tc_delete_aligned) X(tc_delete_sized_aligned) X(tc_delete_aligned_nothrow) \
  X(tc_deletearray) X(tc_deletearray_sized) X(tc_deletearray_nothrow) \
  X(tc_deletearray_aligned) X(tc_deletearray_sized_aligned) X(tc_deletearray_aligned_nothrow)
#define UNSPOOL_REALLOC_FUNCTIONS(X) X(rallocx, b) X(tc_realloc, b) X(mi_realloc, b) X(mi_new_realloc, b)
// Each with its new size in terms of its arguments, of which `a` is the block.
#define UNSPOOL_RESIZE_FUNCTIONS(X) \
  X(mi_new_reallocn, b * c) X(mi_realloc_aligned, b) X(mi_realloc_aligned_at, b) \
  X(mi_reallocn, b * c) X(mi_reallocarray, b * c) \
  X(mi_rezalloc, b) X(mi_rezalloc_aligned, b) X(mi_rezalloc_aligned_at, b) \
  X(mi_recalloc, b * c) X(mi_recalloc_aligned, b * c) X(mi_recalloc_aligned_at, b * c) \
  X(mi_aligned_recalloc, b * c) X(mi_aligned_offset_recalloc, b * c)
// These take a heap first. It can be destroyed with all that it holds, so the new block is not counted.
#define UNSPOOL_HEAP_RESIZE_FUNCTIONS(X) \
  X(mi_heap_realloc) X(mi_heap_realloc_aligned) X(mi_heap_realloc_aligned_at) X(mi_heap_reallocn) \
  X(mi_heap_rezalloc) X(mi_heap_rezalloc_aligned) X(mi_heap_rezalloc_aligned_at) \
  X(mi_heap_recalloc) X(mi_heap_recalloc_aligned) X(mi_heap_recalloc_aligned_at)
#define UNSPOOL_OTHER_RESIZE_FUNCTIONS(X) X(mi_reallocf) X(mi_heap_reallocf) X(mi_reallocarr)
// clang-format on

namespace unspool::preload {
namespace {

using library::address_of;
using library::system_call;
using library::Wrapped;

constinit Wrapped<void*(size_t)> next_malloc("malloc");
constinit Wrapped<void(void*)> next_free("free");
constinit Wrapped<void*(size_t, size_t)> next_calloc("calloc");
constinit Wrapped<void*(void*, size_t)> next_realloc("realloc");
constinit Wrapped<int(void**, size_t, size_t)> next_posix_memalign("posix_memalign");
constinit Wrapped<void*(size_t, size_t)> next_aligned_alloc("aligned_alloc");
constinit Wrapped<void*(size_t, size_t)> next_memalign("memalign");
constinit Wrapped<void*(size_t)> next_valloc("valloc");
constinit Wrapped<void*(size_t)> next_pvalloc("pvalloc");

// The loader passes over a symbol whose value is 0.
void hide_symbol(const void* function) {
  Dl_info ignored = {};
  void* symbol = nullptr;
  if (dladdr1(function, &ignored, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr) return;
  Elf64_Addr& value = static_cast<Elf64_Sym*>(symbol)->st_value;
  const uint64_t page = address_of(&value) & -library::auxiliary_value(AT_PAGESZ);
  if (system_call(SYS_mprotect, page, 1, PROT_READ | PROT_WRITE) != 0) return;
  value = 0;
  system_call(SYS_mprotect, page, 1, PROT_READ);
}

// A function that only some allocators have. Any other definition calls malloc() or free(), and is counted there. All
// of them take up to six integers or pointers.
struct OptionalFunction {
  using Function = void*(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

  // If there is none, the wrapper is hidden, so that a library that is loaded later finds the definition that it brings
  // with it. `fallback` serves the weak references that are bound already.
  void find(const char* name, Function* wrapper, void* fallback) {
    void* next = library::find_next_definition(name);
    is_counted = next == nullptr || allocators_code.contains(address_of(next));
    if (next == nullptr) hide_symbol(reinterpret_cast<void*>(wrapper));
    function = reinterpret_cast<Function*>(next != nullptr ? next : fallback);
  }

  Function* get() const {
    if (function == nullptr) [[unlikely]]
      find_allocator_functions();
    return function;
  }

  Function* function = nullptr;
  bool is_counted = false;
};

#define UNSPOOL_DECLARE_NEXT(name, ...) constinit OptionalFunction optional_##name;
UNSPOOL_NEW_FUNCTIONS(UNSPOOL_DECLARE_NEXT)
UNSPOOL_DELETE_FUNCTIONS(UNSPOOL_DECLARE_NEXT)
UNSPOOL_RESIZE_FUNCTIONS(UNSPOOL_DECLARE_NEXT)
UNSPOOL_HEAP_RESIZE_FUNCTIONS(UNSPOOL_DECLARE_NEXT)
UNSPOOL_OTHER_RESIZE_FUNCTIONS(UNSPOOL_DECLARE_NEXT)
UNSPOOL_REALLOC_FUNCTIONS(UNSPOOL_DECLARE_NEXT)

void* fail_to_resize() { return nullptr; }

[[gnu::always_inline]] inline void* counted(void* block, size_t size) {
  if (!count_down(size)) sample_allocation(block, size, __builtin_return_address(0));
  return block;
}

// An allocator's realloc() may call another of its functions through a wrapper.
[[gnu::always_inline]] inline bool is_programs_resize(const OptionalFunction& function) {
  return function.is_counted && !is_within_allocator(__builtin_return_address(0));
}

template <class Call>
[[gnu::always_inline]] inline void* resize(void* block, size_t size, Call call) {
  const bool is_released = note_release(block, HeapCall::resize);
  void* resized = call();
  if (is_released && resized == nullptr && size != 0) note_failed_resize(block);
  return counted(resized, size);
}

[[gnu::always_inline]] inline void* resize(void* block, size_t size) {
  return resize(block, size, [&] { return next_realloc.find()(block, size); });
}

// dlsym() frees the error of an earlier call and, before glibc 2.34, calls calloc(). It can do without either.
[[gnu::noinline]] bool find_unless_finding(auto& next) {
  [[gnu::tls_model("initial-exec")]] constinit static thread_local bool is_finding = false;
  if (is_finding) return false;
  is_finding = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  next.find();
  is_finding = false;
  return true;
}

[[gnu::noinline]] void release_slowly(void* block) {
  if (next_free.if_found() == nullptr && !find_unless_finding(next_free)) return;
  note_release(block);
  next_free.find()(block);
}

// Most calls of these two need no frame. Any other function may end in a tail call of a wrapper, which must then see
// that its caller is one too.
[[gnu::always_inline]] inline void release(void* block) {
  auto* const next = next_free.if_found();
  next != nullptr && !sampled_blocks.may_contain(address_of(block)) ? next(block) : release_slowly(block);
}

[[gnu::noinline]] void* allocate_slowly(size_t size, const void* caller) {
  void* block = next_malloc.find()(size);
  if (!count_down(size)) sample_allocation(block, size, caller);
  return block;
}

[[gnu::always_inline]] inline void* allocate(size_t size) {
  auto* const next = next_malloc.if_found();
  return next != nullptr && count_down(size) ? next(size) : allocate_slowly(size, __builtin_return_address(0));
}

}  // namespace

#pragma GCC visibility push(default)
#define UNSPOOL_WRAPPER(Result, name, ...)    \
  Result wrap_##name(__VA_ARGS__) asm(#name); \
  Result wrap_##name(__VA_ARGS__)

UNSPOOL_WRAPPER(void*, malloc, size_t size) { return allocate(size); }
UNSPOOL_WRAPPER(void*, valloc, size_t size) { return counted(next_valloc.find()(size), size); }
UNSPOOL_WRAPPER(void*, pvalloc, size_t size) { return counted(next_pvalloc.find()(size), size); }
UNSPOOL_WRAPPER(void*, realloc, void* block, size_t size) { return resize(block, size); }
UNSPOOL_WRAPPER(void, free, void* block) { release(block); }
UNSPOOL_WRAPPER(void, free_sized, void* block) { release(block); }
UNSPOOL_WRAPPER(void, free_aligned_sized, void* block) { release(block); }

UNSPOOL_WRAPPER(void*, calloc, size_t count, size_t size) {
  if (next_calloc.if_found() == nullptr && !find_unless_finding(next_calloc)) return nullptr;
  return counted(next_calloc.find()(count, size), count * size);
}

UNSPOOL_WRAPPER(void*, reallocarray, void* block, size_t count, size_t size) {
  size_t product = 0;
  if (!__builtin_mul_overflow(count, size, &product)) return resize(block, product);
  errno = ENOMEM;
  return nullptr;
}

UNSPOOL_WRAPPER(void*, aligned_alloc, size_t alignment, size_t size) {
  return counted(next_aligned_alloc.find()(alignment, size), size);
}

UNSPOOL_WRAPPER(void*, memalign, size_t alignment, size_t size) {
  return counted(next_memalign.find()(alignment, size), size);
}

UNSPOOL_WRAPPER(int, posix_memalign, void** block, size_t alignment, size_t size) {
  const int error = next_posix_memalign.find()(block, alignment, size);
  counted(error == 0 ? *block : nullptr, size);
  return error;
}

#define UNSPOOL_OPTIONAL_WRAPPER(name) \
  UNSPOOL_WRAPPER(void*, name, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f)

#define UNSPOOL_WRAP_NEW(name)                                      \
  UNSPOOL_OPTIONAL_WRAPPER(name) {                                  \
    auto* const next = optional_##name.get();                       \
    if (!optional_##name.is_counted) return next(a, b, c, d, e, f); \
    return counted(next(a, b, c, d, e, f), a);                      \
  }
UNSPOOL_NEW_FUNCTIONS(UNSPOOL_WRAP_NEW)

#define UNSPOOL_WRAP_RELEASE(name, block)                                         \
  UNSPOOL_OPTIONAL_WRAPPER(name) {                                                \
    auto* const next = optional_##name.get();                                     \
    if (optional_##name.is_counted) note_release(reinterpret_cast<void*>(block)); \
    return next(a, b, c, d, e, f);                                                \
  }
#define UNSPOOL_WRAP_DELETE(name) UNSPOOL_WRAP_RELEASE(name, a)
UNSPOOL_DELETE_FUNCTIONS(UNSPOOL_WRAP_DELETE)

#define UNSPOOL_WRAP_RESIZE(name, size)                                                                   \
  UNSPOOL_OPTIONAL_WRAPPER(name) {                                                                        \
    const auto call = [&, next = optional_##name.get()] { return next(a, b, c, d, e, f); };               \
    return is_programs_resize(optional_##name) ? resize(reinterpret_cast<void*>(a), size, call) : call(); \
  }
UNSPOOL_RESIZE_FUNCTIONS(UNSPOOL_WRAP_RESIZE)
UNSPOOL_REALLOC_FUNCTIONS(UNSPOOL_WRAP_RESIZE)

#define UNSPOOL_WRAP_HEAP_RESIZE(name)                                                                     \
  UNSPOOL_OPTIONAL_WRAPPER(name) {                                                                         \
    auto* const next = optional_##name.get();                                                              \
    const bool is_released =                                                                               \
        is_programs_resize(optional_##name) && note_release(reinterpret_cast<void*>(b), HeapCall::resize); \
    void* const resized = next(a, b, c, d, e, f);                                                          \
    if (is_released && resized == nullptr) note_failed_resize(reinterpret_cast<void*>(b));                 \
    return resized;                                                                                        \
  }
UNSPOOL_HEAP_RESIZE_FUNCTIONS(UNSPOOL_WRAP_HEAP_RESIZE)

// The first two free their block even if they fail, and the last takes the address of the pointer to it.
UNSPOOL_WRAP_RELEASE(mi_reallocf, a)
UNSPOOL_WRAP_RELEASE(mi_heap_reallocf, b)
UNSPOOL_WRAP_RELEASE(mi_reallocarr, a != 0 ? *reinterpret_cast<const uint64_t*>(a) : 0)
#pragma GCC visibility pop

// A search that fails allocates an error for dlerror(), and the next one frees it.
void find_allocator_functions() {
  next_malloc.find();
  find_unless_finding(next_free);
  find_unless_finding(next_calloc);
  next_realloc.find();
  next_posix_memalign.find();
  next_aligned_alloc.find();
  next_memalign.find();
  next_valloc.find();
  next_pvalloc.find();
#define UNSPOOL_FIND(name, fallback) optional_##name.find(#name, wrap_##name, reinterpret_cast<void*>(fallback));
#define UNSPOOL_FIND_NEW(name) UNSPOOL_FIND(name, next_malloc.find())
#define UNSPOOL_FIND_DELETE(name) UNSPOOL_FIND(name, next_free.find())
#define UNSPOOL_FIND_REALLOC(name, ...) UNSPOOL_FIND(name, next_realloc.find())
#define UNSPOOL_FIND_OTHER(name, ...) UNSPOOL_FIND(name, fail_to_resize)
  UNSPOOL_NEW_FUNCTIONS(UNSPOOL_FIND_NEW)
  UNSPOOL_DELETE_FUNCTIONS(UNSPOOL_FIND_DELETE)
  UNSPOOL_RESIZE_FUNCTIONS(UNSPOOL_FIND_OTHER)
  UNSPOOL_HEAP_RESIZE_FUNCTIONS(UNSPOOL_FIND_OTHER)
  UNSPOOL_OTHER_RESIZE_FUNCTIONS(UNSPOOL_FIND_OTHER)
  UNSPOOL_REALLOC_FUNCTIONS(UNSPOOL_FIND_REALLOC)
  library::find_next_definition("malloc");
}

}  // namespace unspool::preload
