#pragma once

// Packets of gdb's remote protocol, over a Unix socket.

#include <optional>
#include <string>
#include <string_view>

#include "support/file.h"

namespace unspool::verify {

class GdbConnection {
 public:
  // False if nothing listens there yet.
  bool connect(const std::string& path);

  void send(std::string_view packet);

  // Nothing if the stub has gone, or the user has asked to quit.
  std::optional<std::string> receive();

  // Empty in those cases too.
  std::string ask(std::string_view packet);

  // Lets the stub go on from its last packet, when no other will be sent.
  void close() { socket_.close(); }

  // The stub's number for a register that one of its feature files describes.
  std::optional<uint64_t> find_register(std::string_view feature, std::string_view name);

 private:
  std::string read_feature(std::string_view name);

  Descriptor socket_;
  std::string received_;
  bool owes_acknowledgement_ = false;  // it goes with the next packet, which saves waking the stub twice
};

}  // namespace unspool::verify
