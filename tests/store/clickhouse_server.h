#pragma once

#include <array>
#include <optional>
#include <string>

#include "harness/files.h"
#include "harness/process.h"
#include "harness/server.h"

namespace unspool::test {

// Debian's clickhouse-server, on loopback. Its users are `default`, with no password, and `reader` and `writer`.
class ClickHouseServer {
 public:
  static constexpr const char* password = "tr0ub4dor &:3";

  // What is added to its configuration before it starts.
  std::string more_configuration;

  std::string url() const { return "http://127.0.0.1:" + std::to_string(http_port_); }
  uint16_t http_port() const { return http_port_; }
  uint16_t native_port() const { return native_port_; }

  // Returns the URL. Its certificate is its own authority.
  std::string enable_https();
  std::string certificate() const { return folder_ / "certificate.pem"; }

  // Returns once it answers. After kill() it has the same ports and data.
  void start();
  void kill();

  // The answer as tab-separated text. Throws if the server refuses.
  std::string ask(const std::string& sql) const;

 private:
  TempFolder folder_;
  std::optional<std::array<Listener, 3>> reserved_{std::in_place};
  uint16_t http_port_ = (*reserved_)[0].port();
  uint16_t native_port_ = (*reserved_)[1].port();
  uint16_t https_port_ = (*reserved_)[2].port();
  std::optional<Process> process_;
};

// Two running servers. They are the shards of the cluster `two`, and the replicas of `mirrored`.
struct ClickHouseCluster {
  ClickHouseCluster();

  std::array<ClickHouseServer, 2> shards;
};

}  // namespace unspool::test
