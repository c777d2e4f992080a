#include "support/path_claim.h"

#include <fcntl.h>
#include <unistd.h>

#include <functional>
#include <random>

#include "support/failure.h"
#include "support/text.h"
#include "support/untrusted_path.h"

namespace unspool {
namespace {

void unlock(const Descriptor& folder) {
  const struct flock all = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
  fcntl(folder.get(), F_OFD_SETLK, &all);
}

// A folder takes only shared locks, so each claimant sets one on the name's byte and then looks for another's.
bool is_sole_claimant(const Descriptor& folder, std::string_view name) {
  const auto byte = static_cast<off_t>(std::hash<std::string_view>()(name) >> 2);
  struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  if (fcntl(folder.get(), F_OFD_SETLK, &lock) != 0) return true;
  lock.l_type = F_WRLCK;
  return fcntl(folder.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK;
}

}  // namespace

PathClaim::PathClaim(const std::string& path, const char* cure) {
  const std::optional<Destination> destination = find_destination(path);
  if (!destination) return;
  folder_ = Descriptor(openat(destination->folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Two that come at once see each other. Both step back, for different times.
  constexpr int rounds = 5;
  constexpr useconds_t longest_pause_us = 20'000;
  std::random_device random;
  for (int round = 0; round < rounds; ++round) {
    if (is_sole_claimant(folder_, base_name(destination->path))) return;
    unlock(folder_);
    usleep(random() % longest_pause_us);
  }
  throw Failure("cannot write '{}': another unspool is recording to it or attaching its names; {}", path, cure);
}

// A forked child may still share the descriptor.
PathClaim::~PathClaim() { unlock(folder_); }

}  // namespace unspool
