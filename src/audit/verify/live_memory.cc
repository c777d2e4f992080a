#include "audit/verify/live_memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <cstring>

#include "support/failure.h"
#include "target/live_memory.h"

namespace unspool::verify {

void LiveMemory::turn_to(pid_t thread, bool is_shared) {
  thread_ = thread;
  is_shared_ = is_shared;
  pages_.fill(no_page);
  next_victim_ = 0;
}

size_t LiveMemory::read(uint64_t address, std::span<uint8_t> bytes) {
  size_t done = 0;
  while (done < bytes.size()) {
    const uint64_t offset = (address + done) % page_size;
    const uint8_t* copy = copy_of((address + done) / page_size);
    if (copy == nullptr) break;
    const size_t count = std::min(bytes.size() - done, page_size - offset);
    std::memcpy(bytes.data() + done, copy + offset, count);
    done += count;
  }
  return done;
}

bool LiveMemory::load(uint64_t address, unsigned size, uint64_t& value) {
  value = 0;
  return !is_shared_ && fetch(address, &value, size);
}

bool LiveMemory::store(uint64_t address, unsigned size, uint64_t value) {
  if (is_shared_ || address % page_size + size > page_size) return false;  // half of it might succeed
  const iovec from = {&value, size};
  const iovec to = {reinterpret_cast<void*>(address), size};
  if (process_vm_writev(thread_, &from, 1, &to, 1, 0) != size) return false;
  const auto* const copied = std::ranges::find(pages_, address / page_size);
  if (copied != pages_.end()) std::memcpy(copies_[copied - pages_.begin()].data() + address % page_size, &value, size);
  return true;
}

const uint8_t* LiveMemory::copy_of(uint64_t page) {
  const auto* const copied = std::ranges::find(pages_, page);
  if (copied != pages_.end()) return copies_[copied - pages_.begin()].data();
  const size_t slot = next_victim_++ % page_count;
  pages_[slot] = fetch(page * page_size, copies_[slot].data(), page_size) ? page : no_page;
  return pages_[slot] == page ? copies_[slot].data() : nullptr;
}

bool LiveMemory::fetch(uint64_t address, void* bytes, size_t size) const {
  const uint64_t count = target::read_memory(thread_, address, {static_cast<uint8_t*>(bytes), size});
  if (count == 0 && errno != EFAULT && errno != ESRCH) {
    throw Failure("cannot read the memory of thread {}: {}", thread_, error_text());
  }
  return count == size;
}

}  // namespace unspool::verify
