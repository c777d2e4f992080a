#include "audit/verify/stepped_memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <cstring>

#include "support/failure.h"
#include "target/live_memory.h"

namespace unspool::verify {

void SteppedMemory::select_thread(pid_t thread, bool is_shared) {
  thread_ = thread;
  is_shared_ = is_shared;
  pages_.fill(no_page);
  next_victim_ = 0;
}

Region SteppedMemory::view(uint64_t address, std::span<uint8_t> buffer) {
  size_t done = 0;
  while (done < buffer.size()) {
    const uint64_t offset = (address + done) % page_size;
    const uint8_t* copy = copy_of((address + done) / page_size);
    if (copy == nullptr) break;
    const size_t count = std::min(buffer.size() - done, page_size - offset);
    std::memcpy(buffer.data() + done, copy + offset, count);
    done += count;
  }
  return {buffer.data(), done, address};
}

bool SteppedMemory::load(uint64_t address, unsigned size, uint64_t& value) {
  value = 0;
  return !is_shared_ && fetch(address, &value, size);
}

bool SteppedMemory::store(uint64_t address, unsigned size, uint64_t value) {
  if (is_shared_ || address % page_size + size > page_size) return false;  // half of it might succeed
  const iovec from = {&value, size};
  const iovec to = {reinterpret_cast<void*>(address), size};
  if (process_vm_writev(thread_, &from, 1, &to, 1, 0) != size) return false;
  const auto* const copied = std::ranges::find(pages_, address / page_size);
  if (copied != pages_.end()) std::memcpy(copies_[copied - pages_.begin()].data() + address % page_size, &value, size);
  return true;
}

const uint8_t* SteppedMemory::copy_of(uint64_t page) {
  const auto* const copied = std::ranges::find(pages_, page);
  if (copied != pages_.end()) return copies_[copied - pages_.begin()].data();
  const size_t slot = next_victim_++ % page_count;
  pages_[slot] = fetch(page * page_size, copies_[slot].data(), page_size) ? page : no_page;
  return pages_[slot] == page ? copies_[slot].data() : nullptr;
}

bool SteppedMemory::fetch(uint64_t address, void* bytes, size_t size) const {
  const uint64_t count = target::LiveMemory(thread_).read(address, {static_cast<uint8_t*>(bytes), size}).size;
  if (count == 0 && errno != EFAULT && errno != ESRCH) {
    throw Failure("cannot read the memory of thread {}: {}", thread_, error_text());
  }
  return count == size;
}

}  // namespace unspool::verify
