#include "sources/core/core_bytes.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "support/clock.h"
#include "support/failure.h"

namespace unspool::sources::core {
namespace {

// A temporary file in which pages of zeros are holes.
class SparseFile {
 public:
  SparseFile() {
    const char* chosen = secure_getenv("TMPDIR");
    folder_ = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";  // /tmp is often in memory
    std::string name = folder_ + "/unspool-core-XXXXXX";
    file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
    if (!file_) fail(errno);
    unlink(name.c_str());
  }

  uint64_t size() const { return size_; }

  void append(std::span<const uint8_t> bytes) {
    constexpr size_t page = 4096;
    size_t unwritten = 0;
    for (size_t at = 0; at < bytes.size(); at += page) {
      const size_t count = std::min(page, bytes.size() - at);
      if (bytes[at] != 0 || std::memcmp(&bytes[at], &bytes[at] + 1, count - 1) != 0) continue;
      write(size_ + unwritten, bytes.subspan(unwritten, at - unwritten));
      unwritten = at + count;
    }
    write(size_ + unwritten, bytes.subspan(unwritten));
    size_ += bytes.size();
  }

  Descriptor finish() {
    if (ftruncate(file_.get(), static_cast<off_t>(size_)) != 0) fail(errno);
    return std::move(file_);
  }

 private:
  [[noreturn]] void fail(int error) const {
    throw Failure("cannot unpack the core in {}: {}; TMPDIR names another folder", folder_, error_text(error));
  }

  void write(uint64_t offset, std::span<const uint8_t> bytes) {
    constexpr uint64_t room_for_others = 64 << 20;
    if (bytes.empty()) return;
    struct statvfs disk = {};
    if (fstatvfs(file_.get(), &disk) == 0 && disk.f_blocks != 0 && disk.f_bavail * disk.f_frsize < room_for_others)
      fail(ENOSPC);
    if (lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0 ||
        !write_all(file_.get(), {reinterpret_cast<const char*>(bytes.data()), bytes.size()}))
      fail(errno);
  }

  std::string folder_;
  Descriptor file_;
  uint64_t size_ = 0;
};

}  // namespace

bool looks_like_core(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  Elf64_Ehdr header = {};
  if (!file || pread(file.get(), &header, sizeof header, 0) < SELFMAG) return false;
  return std::memcmp(header.e_ident, "\x28\xb5\x2f\xfd", SELFMAG) == 0 ||
         (std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_CORE);
}

CoreBytes::CoreBytes(const std::string& path, uint64_t most_unpacked) : path_(path), file_(open_regular_file(path)) {
  struct stat status = {};
  if (!file_ || fstat(file_.get(), &status) != 0)
    throw Failure("cannot read '{}': {}", path, errno == ENODEV ? "it is not a regular file" : error_text());
  size_ = status.st_size;
  modified_unix_ns_ = to_ns(status.st_mtim);
  uint32_t magic = 0;
  read_value(0, magic);
  constexpr uint32_t xz = 0x587a37fd;
  constexpr uint32_t lz4 = 0x184d2204;
  constexpr uint16_t gzip = 0x8b1f;
  if (magic == xz || magic == lz4 || (magic & UINT16_MAX) == gzip)
    throw Failure("'{}' is compressed, but not with zstd; unpack it first", path);
  if (magic == ZSTD_MAGICNUMBER) unpack(most_unpacked);
}

uint64_t CoreBytes::read(uint64_t offset, std::span<uint8_t> bytes) const {
  const uint64_t wanted = offset < size_ ? std::min<uint64_t>(bytes.size(), size_ - offset) : 0;
  uint64_t done = 0;
  while (done < wanted) {
    const ssize_t count = pread(file_.get(), bytes.data() + done, wanted - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw Failure("cannot read '{}': {}", path_, error_text());
    if (count == 0) break;
    done += count;
  }
  return done;
}

// A stream that ends early gives a truncated core. One that is damaged may already have given wrong bytes.
void CoreBytes::unpack(uint64_t most_unpacked) {
  constexpr int largest_window_log = 27;
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> stream(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!stream) throw Failure("there is no memory to unpack '{}'", path_);
  ZSTD_DCtx_setParameter(stream.get(), ZSTD_d_windowLogMax, largest_window_log);
  std::vector<uint8_t> packed(ZSTD_DStreamInSize());
  std::vector<uint8_t> plain(ZSTD_DStreamOutSize());
  SparseFile copy;
  for (uint64_t offset = 0; const uint64_t count = read(offset, packed); offset += count) {
    ZSTD_inBuffer input = {packed.data(), count, 0};
    for (bool is_full = false; input.pos < input.size || is_full;) {
      ZSTD_outBuffer output = {plain.data(), plain.size(), 0};
      if (const size_t result = ZSTD_decompressStream(stream.get(), &output, &input); ZSTD_isError(result) != 0)
        throw Failure("cannot unpack '{}': {}", path_, ZSTD_getErrorName(result));
      if (copy.size() == 0 && std::memcmp(plain.data(), ELFMAG, std::min<size_t>(SELFMAG, output.pos)) != 0)
        throw Failure("'{}' is under zstd, but holds no core file", path_);
      if (output.pos > most_unpacked - copy.size())
        throw Failure("'{}' unpacks to over {} GB; unpack it first", path_, most_unpacked >> 30);
      copy.append({plain.data(), output.pos});
      is_full = output.pos == output.size;
    }
  }
  size_ = copy.size();
  file_ = copy.finish();
}

}  // namespace unspool::sources::core
