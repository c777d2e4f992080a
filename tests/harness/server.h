#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "harness/process.h"

namespace unspool::test {

// Listens on a free port of 127.0.0.1, and never answers unless its descriptor is used.
class Listener {
 public:
  Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int descriptor() const { return descriptor_; }
  uint16_t port() const { return port_; }
  std::string url() const { return "http://127.0.0.1:" + std::to_string(port_); }

 private:
  int descriptor_;
  uint16_t port_ = 0;
};

// Gives every HTTP request on loopback the same answer, and hangs up on anything else.
class CannedServer {
 public:
  std::string url() const { return listener_.url(); }
  int requests() const { return requests_; }

  // Each of the headers ends in CR LF.
  void answer(int status, const std::string& body, const std::string& headers = "");

  // While this is on, requests wait for their answers.
  void hold(bool on) { holds_ = on; }

 private:
  void serve(const std::stop_token& stop);

  Listener listener_;
  std::mutex mutex_;
  std::string reply_;
  std::atomic<int> requests_ = 0;
  std::atomic<bool> holds_ = false;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

// Moves this process, and all that it starts from now on, to a network of its own that has only loopback. That is for
// servers that listen on every address. False if the system refuses.
bool enter_private_network();

// Debian's debuginfod, serving the files in a folder. It needs a private network.
class DebuginfodServer {
 public:
  // Returns once the folder has been scanned.
  explicit DebuginfodServer(const std::string& folder);

  const std::string& url() const { return url_; }

  // Finds the files that were added since.
  void rescan();

 private:
  void await_scan();

  uint16_t port_ = Listener().port();
  std::string url_ = "http://127.0.0.1:" + std::to_string(port_);
  Process process_;
  int scans_ = 0;
};

}  // namespace unspool::test
