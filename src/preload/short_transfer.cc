#include "preload/short_transfer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/uio.h>

#include <initializer_list>

#include "library/system.h"

namespace unspool::preload {
namespace {

using library::address_of;
using library::system_call;

constexpr uint64_t largest_transfer = 0x7ffff000;  // the kernel's MAX_RW_COUNT

bool has_message(const Transfer& call) { return call.number == SYS_sendmsg || call.number == SYS_recvmsg; }
bool has_vector(const Transfer& call) { return call.number == SYS_writev || call.number == SYS_readv; }
const msghdr& message_of(const Transfer& call) { return *reinterpret_cast<const msghdr*>(call.arguments[1]); }

uint64_t socket_flags_of(const Transfer& call) {
  if (has_message(call)) return call.arguments[2];
  return call.number == SYS_sendto || call.number == SYS_recvfrom ? call.arguments[3] : 0;
}

// What is left: the rest of one buffer, and the whole ones after it. For a call with no buffers only the size counts.
struct Rest {
  uint64_t address = 0;
  uint64_t size = 0;
  const iovec* more = nullptr;
  uint64_t more_count = 0;
};

Rest rest_of(const Transfer& call) {
  const uint64_t* const arguments = call.arguments;
  if (!has_message(call) && !has_vector(call)) {
    const uint64_t asked = arguments[call.number == SYS_getrandom  ? 1
                                     : call.number == SYS_sendfile ? 3
                                     : call.number == SYS_splice   ? 4
                                                                   : 2];
    const uint64_t size = asked < largest_transfer ? asked : largest_transfer;
    return {arguments[call.number == SYS_getrandom ? 0 : 1] + call.done, size > call.done ? size - call.done : 0};
  }
  const iovec* part = has_message(call) ? message_of(call).msg_iov : reinterpret_cast<const iovec*>(arguments[1]);
  uint64_t count = has_message(call) ? message_of(call).msg_iovlen : arguments[2];
  for (uint64_t done = call.done; count > 0 && call.done < largest_transfer; done -= part++->iov_len, --count) {
    if (done < part->iov_len) return {address_of(part->iov_base) + done, part->iov_len - done, part + 1, count - 1};
  }
  return {};
}

enum class FileKind : uint8_t { other, regular, pipe, stream_socket, other_device, memory_device };

// A descriptor that does not block is of no kind here.
FileKind kind_of(uint64_t file) {
  constexpr unsigned memory_major = 1;  // /dev/zero and /dev/urandom
  constexpr unsigned kmsg_minor = 11;   // which gives one record at a time
  struct stat status = {};
  if (system_call(SYS_newfstatat, file, address_of(""), address_of(&status), AT_EMPTY_PATH) != 0)
    return FileKind::other;
  if (S_ISREG(status.st_mode)) return FileKind::regular;
  if (S_ISCHR(status.st_mode) && major(status.st_rdev) == memory_major)
    return minor(status.st_rdev) != kmsg_minor ? FileKind::memory_device : FileKind::other;
  if ((system_call(SYS_fcntl, file, F_GETFL) & O_NONBLOCK) != 0) return FileKind::other;
  if (S_ISFIFO(status.st_mode)) return FileKind::pipe;
  if (S_ISCHR(status.st_mode)) return FileKind::other_device;
  int type = 0;
  socklen_t size = sizeof type;
  system_call(SYS_getsockopt, file, SOL_SOCKET, SO_TYPE, address_of(&type), address_of(&size));
  return type == SOCK_STREAM ? FileKind::stream_socket : FileKind::other;
}

bool is_terminal(uint64_t file) {
  winsize window = {};
  return system_call(SYS_ioctl, file, TIOCGWINSZ, address_of(&window)) == 0;
}

// Where the count is short for another reason, as on a full disk, a second call could raise a signal or block.
bool moves_all(const Transfer& call) {
  const uint64_t file = call.arguments[0];
  const uint64_t flags = socket_flags_of(call);
  switch (call.number) {
    case SYS_getrandom: return true;
    case SYS_read:
    case SYS_readv: return kind_of(file) == FileKind::memory_device;
    case SYS_write:
    case SYS_writev: {
      const FileKind kind = kind_of(file);
      return kind == FileKind::pipe || kind == FileKind::stream_socket || kind == FileKind::memory_device ||
             (kind == FileKind::other_device && is_terminal(file));
    }
    case SYS_sendto:
    case SYS_sendmsg:
      return (flags & ~uint64_t{MSG_NOSIGNAL | MSG_MORE | MSG_EOR}) == 0 && kind_of(file) == FileKind::stream_socket;
    case SYS_recvfrom:
    case SYS_recvmsg:
      // Control data ends a receive, and the size of its buffer has been overwritten.
      return (flags & ~uint64_t{MSG_NOSIGNAL | MSG_CMSG_CLOEXEC}) == MSG_WAITALL &&
             (!has_message(call) || message_of(call).msg_control == nullptr) &&
             kind_of(file) == FileKind::stream_socket;
    case SYS_sendfile: {
      const FileKind kind = kind_of(file);
      return (kind == FileKind::stream_socket || kind == FileKind::regular) &&
             kind_of(call.arguments[1]) == FileKind::regular;
    }
    default: return kind_of(file) == FileKind::pipe && kind_of(call.arguments[2]) == FileKind::stream_socket;
  }
}

// An error is left for the program's next call. Any handler ends the wait, as it would have ended the transfer, whereas
// a new call that has moved nothing yet could be restarted.
bool is_ready(uint64_t file, short event, const timespec* limit) {
  pollfd wanted = {static_cast<int>(file), event, 0};
  const int64_t count = system_call(SYS_ppoll, address_of(&wanted), 1, address_of(limit));
  const int failures = POLLERR | POLLNVAL | (event == POLLOUT ? POLLHUP : 0);
  return count > 0 && (wanted.revents & failures) == 0;
}

bool has_failed(uint64_t file) {
  constexpr static timespec at_once = {};
  pollfd wanted = {static_cast<int>(file), 0, 0};
  return system_call(SYS_ppoll, address_of(&wanted), 1, address_of(&at_once)) != 0;
}

int64_t move_buffers(const Transfer& call, const iovec* parts, uint64_t count) {
  const uint64_t file = call.arguments[0];
  if (call.number == SYS_read || call.number == SYS_readv)
    return system_call(SYS_readv, file, address_of(parts), count);
  const bool receives = call.number == SYS_recvfrom || call.number == SYS_recvmsg;
  timeval timeout = {};
  socklen_t size = sizeof timeout;
  const bool is_socket = system_call(SYS_getsockopt, file, SOL_SOCKET, receives ? SO_RCVTIMEO : SO_SNDTIMEO,
                                     address_of(&timeout), address_of(&size)) == 0;
  timespec limit = {timeout.tv_sec, timeout.tv_usec * 1000};
  if (!is_ready(file, receives ? POLLIN : POLLOUT, limit.tv_sec != 0 || limit.tv_nsec != 0 ? &limit : nullptr))
    return 0;
  if (!is_socket) return system_call(SYS_writev, file, address_of(parts), count);
  msghdr message = {.msg_iov = const_cast<iovec*>(parts), .msg_iovlen = count};
  return system_call(receives ? SYS_recvmsg : SYS_sendmsg, file, address_of(&message),
                     socket_flags_of(call) | MSG_NOSIGNAL);
}

// The kernel has advanced the offsets of sendfile and splice. Neither may wait at the end of its input.
int64_t move_first_part(const Transfer& call, const Rest& rest) {
  const uint64_t* const given = call.arguments;
  switch (call.number) {
    case SYS_getrandom: return system_call(SYS_getrandom, rest.address, rest.size, given[2]);
    case SYS_sendfile:
      return has_failed(given[0]) ? 0 : system_call(SYS_sendfile, given[0], given[1], given[2], rest.size);
    case SYS_splice:
      if (has_failed(given[2])) return 0;
      return unspool_local_syscall(given[0], given[1], given[2], given[3], rest.size, given[5] | SPLICE_F_NONBLOCK,
                                   SYS_splice);
    default: {
      const iovec part = {reinterpret_cast<void*>(rest.address), rest.size};
      return move_buffers(call, &part, 1);
    }
  }
}

}  // namespace

bool is_cut_short(const Transfer& transfer) {
  for (const uint64_t number : {SYS_read, SYS_readv, SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_recvfrom,
                                SYS_recvmsg, SYS_sendfile, SYS_splice, SYS_getrandom}) {
    if (transfer.number == number) return rest_of(transfer).size > 0 && moves_all(transfer);
  }
  return false;
}

uint64_t unspool_finish_transfer(const Transfer& transfer) {
  const Rest rest = rest_of(transfer);
  const int64_t first = move_first_part(transfer, rest);
  if (first <= 0) return transfer.done;
  const bool goes_on = static_cast<uint64_t>(first) == rest.size && rest.more_count > 0;
  const int64_t others = goes_on ? move_buffers(transfer, rest.more, rest.more_count) : 0;
  return transfer.done + first + (others > 0 ? others : 0);
}

}  // namespace unspool::preload
