#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>

#include "harness/server.h"
#include "support/file.h"

namespace unspool::test {

// Passes one connection at a time to a port on loopback. When told to, it hangs up in place of the reply to an insert
// of samples, which the server has by then carried out. Or it gives an error with a status of 200 there.
class ReplyLosingProxy {
 public:
  explicit ReplyLosingProxy(uint16_t server_port) : server_port_(server_port) {}

  std::string url() const { return listener_.url(); }

  std::atomic<bool> loses_replies = false;
  std::atomic<bool> gives_errors = false;  // with loses_replies
  std::atomic<int> lost_replies = 0;

 private:
  void serve(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pollfd waiting = {listener_.descriptor(), POLLIN};
      if (poll(&waiting, 1, 20) <= 0) continue;
      const Descriptor client(accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
      const Descriptor server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
      const sockaddr_in address = {AF_INET, htons(server_port_), {htonl(INADDR_LOOPBACK)}};
      if (connect(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
        relay(client.get(), server.get(), stop);
    }
  }

  void relay(int client, int server, const std::stop_token& stop) {
    std::string request;
    std::array<char, 65536> bytes{};
    while (!stop.stop_requested()) {
      std::array<pollfd, 2> ends = {{{client, POLLIN}, {server, POLLIN}}};
      if (poll(ends.data(), ends.size(), 20) <= 0) continue;
      const bool is_request = ends[0].revents != 0;
      const ssize_t size = recv(is_request ? client : server, bytes.data(), bytes.size(), 0);
      if (size <= 0) return;
      if (is_request) {
        request.append(bytes.data(), size);
      } else if (std::exchange(request, {}).find("samples%20%28") != std::string::npos && loses_replies) {
        ++lost_replies;
        constexpr std::string_view error =
            "HTTP/1.1 200 OK\r\nX-ClickHouse-Exception-Code: 252\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
        if (gives_errors) send(client, error.data(), error.size(), MSG_NOSIGNAL);
        return;
      }
      if (send(is_request ? server : client, bytes.data(), size, MSG_NOSIGNAL) != size) return;
    }
  }

  uint16_t server_port_;
  Listener listener_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace unspool::test
