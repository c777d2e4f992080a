#include "support/file_bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <utility>

namespace unspool {
namespace {

constexpr off_t largest_copy = 256 << 10;

// Reading a mapped page past the end of its file raises SIGBUS. Zeros take the page's place, and the read is retried.
void replace_vanished_page(int number, siginfo_t* info, void* /*context*/) {
  const auto page_size = static_cast<uintptr_t>(getpagesize());
  void* page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(info->si_addr) & -page_size);
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  if (info->si_code == BUS_ADRERR && mmap(page, page_size, PROT_READ, flags, -1, 0) != MAP_FAILED) return;
  (void)std::signal(number, SIG_DFL);
  (void)std::raise(number);
}

void guard_mapped_files() {
  struct sigaction action = {};
  action.sa_sigaction = replace_vanished_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace

FileBytes::FileBytes(std::vector<uint8_t> bytes) : copy_(std::move(bytes)), bytes_{copy_.data(), copy_.size(), 0} {}

FileBytes::FileBytes(Descriptor file, const struct stat& status, const void* mapping)
    : mapped_file_(std::move(file)),
      modified_(status.st_mtim),
      bytes_{static_cast<const uint8_t*>(mapping), static_cast<uint64_t>(status.st_size), 0} {}

FileBytes::~FileBytes() {
  if (mapped_file_) munmap(const_cast<uint8_t*>(bytes_.data), bytes_.size);
}

std::unique_ptr<FileBytes> FileBytes::load(Descriptor file) {
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0) return nullptr;
  if (status.st_size <= largest_copy) {
    std::vector<uint8_t> bytes(status.st_size);
    const ssize_t count = pread(file.get(), bytes.data(), bytes.size(), 0);
    if (count < 0) return nullptr;
    bytes.resize(count);
    return std::make_unique<FileBytes>(std::move(bytes));
  }
  static std::once_flag guarded;
  std::call_once(guarded, guard_mapped_files);
  const void* mapping = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapping == MAP_FAILED) return nullptr;
  return std::unique_ptr<FileBytes>(new FileBytes(std::move(file), status, mapping));
}

void FileBytes::release_pages(uint64_t end) const {
  if (mapped_file_) madvise(const_cast<uint8_t*>(bytes_.data), std::min(end, bytes_.size), MADV_DONTNEED);
}

bool FileBytes::was_overwritten() const {
  struct stat status = {};
  if (!mapped_file_ || fstat(mapped_file_.get(), &status) != 0) return false;
  return status.st_mtim.tv_sec != modified_.tv_sec || status.st_mtim.tv_nsec != modified_.tv_nsec;
}

}  // namespace unspool
