#include "library/live_stack.h"

#include <pthread.h>

#include "library/declared_stacks.h"

namespace unspool::library {
namespace {

// The memory that the calling thread was given for its stack; empty for the main thread. Readable memory right below
// it may be a fiber's stack, so probing alone cannot tell where it ends.
#ifdef __GLIBC__
// pthread_getattr_np() allocates and locks. The thread's descriptor lies near the top of that memory, and records its
// start, its size and the size of its guard side by side. Either the descriptor begins at the thread pointer, or it
// ends there and has all static thread-local storage above it.
Region given_stack() {
  constexpr uint64_t least_descriptor_size = 2048;  // where it begins at the thread pointer
  constexpr uint64_t largest_stack = uint64_t{1} << 36;
  const uint64_t self = pthread_self();
  const uint64_t thread_pointer = address_of(__builtin_thread_pointer());
  const bool has_storage_above = thread_pointer > self;
  const uint64_t descriptor_end = has_storage_above ? thread_pointer : self + least_descriptor_size;
  const uint64_t max_above = has_storage_above ? 1 << 30 : 64 << 10;
  for (uint64_t field = self; field + 24 <= descriptor_end; field += 8) {
    const uint64_t start = word_at(field);
    const uint64_t size = word_at(field + 8);
    const uint64_t guard = word_at(field + 16);
    if (start != 0 && start < self && size < largest_stack && start + size - descriptor_end < max_above &&
        guard % page_size == 0 && guard < size) {
      return memory_at(start, self - start);
    }
  }
  return {};
}
#else
// For any thread but the main one, musl only copies from the descriptor.
Region given_stack() {
  pthread_attr_t attributes;
  void* start = nullptr;
  size_t size = 0;
  const bool is_known = system_call(SYS_gettid) != system_call(SYS_getpid) &&
                        pthread_getattr_np(pthread_self(), &attributes) == 0 &&
                        pthread_attr_getstack(&attributes, &start, &size) == 0;
  return is_known ? memory_at(address_of(start), size) : Region{};
}
#endif

// For a page where walks came onto an undeclared stack, how far up they read. With that, one system call covers a
// walk. It is only a guess at what to ask the kernel, so an entry may be stale or another page's. Then one walk may
// page in memory that is no stack, which is why the guess is bounded.
class StackExtents {
 public:
  static constexpr uint64_t longest = 512 << 10;

  uint64_t end_for(uint64_t page) const {
    const uint32_t entry = entries_[index(page)].load(std::memory_order_relaxed);
    return page + (entry >> count_bits == tag(page) ? entry % (1 << count_bits) * page_size : 0);
  }

  void set(uint64_t page, uint64_t end) {
    const auto count = static_cast<uint32_t>((end - page) / page_size);
    entries_[index(page)].store(tag(page) << count_bits | count, std::memory_order_relaxed);
  }

 private:
  static constexpr unsigned index_bits = 11;
  static constexpr unsigned count_bits = 12;

  static uint64_t index(uint64_t page) { return page / page_size * golden_ratio >> (64 - index_bits); }
  static uint32_t tag(uint64_t page) { return static_cast<uint32_t>(page / page_size) % (1 << (32 - count_bits)); }

  std::atomic<uint32_t> entries_[1 << index_bits] = {};
};

constinit StackExtents stack_extents;

// Since Linux 5.14. It does what reading each page would, and fails where that would fault.
int64_t populate_for_reading(uint64_t start, uint64_t size) {
  constexpr uint64_t advice = 22;  // MADV_POPULATE_READ
  return system_call(SYS_madvise, start, size, advice);
}

// In one system call, which may also say no because the kernel cannot tell. qemu-user accepts any advice, so that is
// first tried on a page that is never mapped.
bool are_readable(uint64_t start, uint64_t end) {
  if (end - start == page_size) return is_readable(start);
  if (end - start == 2 * page_size) return is_word_readable(start + page_size - 4);
  constinit static std::atomic<int> answer_for_null = 1;
  if (answer_for_null.load(std::memory_order_relaxed) == 1)
    answer_for_null.store(static_cast<int>(populate_for_reading(0, page_size)), std::memory_order_relaxed);
  return answer_for_null.load(std::memory_order_relaxed) == -ENOMEM && populate_for_reading(start, end - start) == 0;
}

}  // namespace

uint64_t given_stack_size() { return given_stack().size; }

// The kernel puts its random bytes above the main thread's first frame, and keeps other mappings away from below it.
[[gnu::noinline]] void ThreadStack::find_bounds() {
  const Region given = given_stack();
  const uint64_t top = given.empty() ? auxiliary_value(AT_RANDOM) : given.end();
  highest_gap_.store(given.empty() ? 0 : page_of(given.address - 1), std::memory_order_relaxed);
  low_.store(page_of(top - 1), std::memory_order_relaxed);
  top_.store(top, std::memory_order_release);
}

bool ThreadStack::extend_to(uint64_t address) {
  constexpr uint64_t longest_probe = 256 << 20;
  if (top_.load(std::memory_order_acquire) == 0) find_bounds();
  const Region stack = known();
  if (address >= stack.address) return stack.contains(address);
  if (stack.address - address > longest_probe || page_of(address) <= highest_gap_.load(std::memory_order_relaxed)) {
    return false;
  }
  // Upwards, because probing below the main thread's stack would make it grow.
  for (uint64_t page = page_of(address); page < stack.address; page += page_size) {
    if (is_readable(page)) continue;
    highest_gap_.store(page, std::memory_order_relaxed);
    return false;
  }
  low_.store(page_of(address), std::memory_order_relaxed);
  return true;
}

bool LiveStack::move_to_known_stack(uint64_t address) {
  const AddressRange declared = find_declared_stack(address, thread_.last_declared);
  Region stack = memory_at(declared.start, declared.size);
  if (stack.empty() && thread_.extend_to(address)) stack = thread_.known();
  if (!stack.contains(address, sizeof(uint64_t))) return false;
  window_ = stack;
  entry_page_ = 0;
  return true;
}

void LiveStack::start_elsewhere(uint64_t start_sp, uint64_t own_frame) {
  if (move_to_known_stack(start_sp)) return;
  entry_page_ = page_of(own_frame);
  window_ = memory_at(entry_page_, page_size);
  if (start_sp - entry_page_ < 2 * page_size) extend_as_before(window_.end() + page_size);
}

// As far as earlier walks went, if that is at least to `end`.
bool LiveStack::extend_as_before(uint64_t end) {
  const uint64_t guess = stack_extents.end_for(entry_page_);
  if (guess < end) return false;
  const bool is_right = are_readable(window_.end(), guess);
  if (is_right) {
    window_.size = guess - window_.address;
  } else {
    stack_extents.set(entry_page_, entry_page_);
  }
  return is_right;
}

void LiveStack::shorten_guess(uint64_t last_sp) const {
  const uint64_t used_end = page_of(last_sp) + 2 * page_size;
  if (window_.contains(last_sp) && used_end < window_.end()) stack_extents.set(entry_page_, used_end);
}

bool LiveStack::move_window(uint64_t address) {
  constexpr uint64_t largest_gap = 256 << 10;  // that a frame may leave unread
  const uint64_t first = page_of(address);
  const uint64_t end = page_of(address + sizeof(uint64_t) - 1) + page_size;
  if (move_to_known_stack(address)) return true;
  if (end <= first) return false;
  if (entry_page_ == 0 || first < window_.address || first > window_.end() + largest_gap ||
      end - entry_page_ > StackExtents::longest) {
    entry_page_ = first;
    window_ = memory_at(first, 0);
  }
  if (extend_as_before(end)) return true;
  const bool adjoins = first <= window_.end();
  if (!are_readable(adjoins ? window_.end() : first, end)) return false;
  window_ = adjoins ? memory_at(window_.address, end - window_.address) : memory_at(first, end - first);
  stack_extents.set(entry_page_, end);
  return true;
}

}  // namespace unspool::library
