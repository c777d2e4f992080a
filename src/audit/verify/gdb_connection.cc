#include "audit/verify/gdb_connection.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <numeric>
#include <utility>

#include "audit/verify/stepper.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::verify {

bool GdbConnection::connect(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) throw Failure("{} is too long for a socket; set a shorter TMPDIR", path);
  path.copy(address.sun_path, path.size());
  socket_ = Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket_) throw Failure("cannot make a socket: {}", error_text());
  return ::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

void GdbConnection::send(std::string_view packet) {
  const unsigned checksum = std::accumulate(packet.begin(), packet.end(), 0U) % 256;
  const std::string framed =
      fmt::format("{}${}#{:02x}", std::exchange(owes_acknowledgement_, false) ? "+" : "", packet, checksum);
  // If the stub has gone, receive() finds that out.
  while (::send(socket_.get(), framed.data(), framed.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

std::optional<std::string> GdbConnection::receive() {
  constexpr size_t trailer_size = 3;  // '#' and the checksum, for which a local socket has no need
  while (quit_requested == 0) {
    const size_t start = received_.find('$');
    const size_t end = received_.find('#', start);
    if (end != std::string::npos && end + trailer_size <= received_.size()) {
      std::string packet = received_.substr(start + 1, end - start - 1);
      received_.erase(0, end + trailer_size);
      owes_acknowledgement_ = true;
      return packet;
    }
    std::array<char, 4096> bytes;
    const ssize_t count = read(socket_.get(), bytes.data(), bytes.size());
    if (count > 0) {
      received_.append(bytes.data(), count);
    } else if (count == 0 || errno != EINTR) {
      break;
    }
  }
  return std::nullopt;
}

std::string GdbConnection::ask(std::string_view packet) {
  send(packet);
  return receive().value_or("");
}

std::optional<uint64_t> GdbConnection::find_register(std::string_view feature, std::string_view name) {
  if (read_feature("target.xml").find(feature) == std::string::npos) return std::nullopt;
  const std::string text = read_feature(feature);
  constexpr std::string_view attribute = "regnum=\"";
  const size_t position = text.find(attribute, text.find(fmt::format("<reg name=\"{}\"", name)));
  if (position == std::string::npos) return std::nullopt;
  std::string_view number = std::string_view(text).substr(position + attribute.size());
  return take_number(number);
}

std::string GdbConnection::read_feature(std::string_view name) {
  std::string text;
  while (true) {
    const std::string part = ask(fmt::format("qXfer:features:read:{}:{:x},400", name, text.size()));
    const bool has_more = part.starts_with('m') && part.size() > 1;
    if (has_more || part.starts_with('l')) text.append(part, 1);
    if (!has_more) return text;
  }
}

}  // namespace unspool::verify
