#pragma once

// The few things that the library asks of the kernel and of libc. All are async-signal-safe, and keep errno.

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>

#include "unwind/bytes/region.h"

// Returns minus the error number on failure. The number comes last, so that the arguments are already in place.
extern "C" [[gnu::visibility("hidden")]] int64_t unspool_local_syscall(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                                                       uint64_t, long number);

namespace unspool::library {

// No architecture has smaller pages, so memory is readable or not in whole units of this.
constexpr uint64_t page_size = 4096;

constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;  // for hashes

inline uint64_t page_of(uint64_t address) { return address & ~(page_size - 1); }
inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

inline Region memory_at(uint64_t address, uint64_t size) {
  return {reinterpret_cast<const uint8_t*>(address), size, address};
}

inline int64_t system_call(long number, uint64_t a = 0, uint64_t b = 0, uint64_t c = 0, uint64_t d = 0,
                           uint64_t e = 0) {
  return unspool_local_syscall(a, b, c, d, e, 0, number);
}

// rt_sigprocmask reads the new mask before it rejects an invalid operation, so its error tells whether the word can be
// read, and it changes nothing. Unlike process_vm_readv, every sandbox allows it.
inline bool is_word_readable(uint64_t address) {
  return page_of(address) != 0 && system_call(SYS_rt_sigprocmask, UINT32_MAX, address, 0, 8) == -EINVAL;
}

inline bool is_readable(uint64_t address) { return is_word_readable(page_of(address)); }

// Null if the kernel refuses.
inline void* map_zeros(uint64_t size) {
  const int64_t address = system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  return address < 0 ? nullptr : reinterpret_cast<void*>(address);
}

inline uint64_t auxiliary_value(unsigned long type) {
  const int error = errno;
  const uint64_t value = getauxval(type);
  errno = error;
  return value;
}

}  // namespace unspool::library
