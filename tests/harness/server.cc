#include "harness/server.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <csignal>
#include <fstream>
#include <stdexcept>

namespace unspool::test {

Listener::Listener() : descriptor_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(descriptor_, generic, size) != 0 || listen(descriptor_, 16) != 0 ||
      getsockname(descriptor_, generic, &size) != 0) {
    throw std::runtime_error("cannot listen on loopback");
  }
  port_ = ntohs(address.sin_port);
}

Listener::~Listener() { close(descriptor_); }

void CannedServer::answer(int status, const std::string& body, const std::string& headers) {
  const std::lock_guard lock(mutex_);
  reply_ = "HTTP/1.1 " + std::to_string(status) +
           " \r\nConnection: close\r\nContent-Length: " + std::to_string(body.size()) + "\r\n" + headers + "\r\n" +
           body;
}

void CannedServer::serve(const std::stop_token& stop) {
  std::array<char, 65536> bytes{};
  while (!stop.stop_requested()) {
    pollfd waiting = {listener_.descriptor(), POLLIN};
    if (poll(&waiting, 1, 20) <= 0) continue;
    const int client = accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
    if (recv(client, bytes.data(), bytes.size(), 0) > 0 && std::isupper(static_cast<unsigned char>(bytes[0])) != 0) {
      ++requests_;
      while (holds_ && !stop.stop_requested()) usleep(10'000);
      const std::lock_guard lock(mutex_);
      send(client, reply_.data(), reply_.size(), MSG_NOSIGNAL);
    }
    // Closing with a part of the request unread would reset the connection.
    shutdown(client, SHUT_WR);
    while (recv(client, bytes.data(), bytes.size(), 0) > 0) {
    }
    close(client);
  }
}

bool enter_private_network() {
  const uid_t user = geteuid();
  if (unshare(CLONE_NEWNET | (user == 0 ? 0 : CLONE_NEWUSER)) != 0) return false;
  if (user != 0) std::ofstream("/proc/self/uid_map") << user << ' ' << user << " 1";
  ifreq loopback = {.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  const int control = socket(AF_INET, SOCK_DGRAM, 0);
  const bool is_up = ioctl(control, SIOCSIFFLAGS, &loopback) == 0;
  close(control);
  return is_up;
}

DebuginfodServer::DebuginfodServer(const std::string& folder)
    : process_(
          {"debuginfod", "-F", folder, "-d", ":memory:", "-p", std::to_string(port_), "-t", "0", "-g", "0", "-c", "1"},
          {.environment = {"DEBUGINFOD_URLS="}}) {
  await_scan();
}

void DebuginfodServer::rescan() {
  process_.signal(SIGUSR1);
  await_scan();
}

void DebuginfodServer::await_scan() {
  const std::string traversed = "thread_work_total{role=\"traverse\"} " + std::to_string(++scans_);
  process_.await([&] {
    const std::string metrics = run({"curl", "--silent", "--noproxy", "*", url_ + "/metrics"}).out;
    const auto has = [&](const std::string& line) { return metrics.find(line + '\n') != std::string::npos; };
    return has(traversed) && has("thread_work_pending{role=\"scan\"} 0") && has("thread_busy{role=\"scan\"} 0");
  });
}

}  // namespace unspool::test
