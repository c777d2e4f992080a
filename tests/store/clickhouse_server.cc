#include "store/clickhouse_server.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace unspool::test {
namespace {

// With no interserver_http_port, the server opens none.
constexpr const char* configuration = R"(<yandex>
  <logger><level>warning</level><log>{0}/log</log></logger>
  <listen_host>127.0.0.1</listen_host><http_port>{1}</http_port><tcp_port>{2}</tcp_port>
  <path>{0}/data/</path><tmp_path>{0}/tmp/</tmp_path><users_config>users.xml</users_config>
  <mark_cache_size>16000000</mark_cache_size><timezone>Asia/Kolkata</timezone>
  {3}
</yandex>)";

constexpr const char* users = R"(<yandex>
  <profiles>
    <default>
      <max_threads>2</max_threads><max_memory_usage>500000000</max_memory_usage>
      <background_pool_size>2</background_pool_size><background_schedule_pool_size>1</background_schedule_pool_size>
      <connect_timeout_with_failover_ms>2000</connect_timeout_with_failover_ms>
    </default>
    <reader><readonly>1</readonly></reader>
  </profiles>
  <users>
    <default><password/><profile>default</profile>{0}</default>
    <writer><password><![CDATA[{1}]]></password><profile>default</profile>{0}</writer>
    <reader><password><![CDATA[{1}]]></password><profile>reader</profile>{0}</reader>
  </users>
  <quotas><default/></quotas>
</yandex>)";

std::vector<std::string> curl(const std::string& url) {
  return {"curl", "--silent", "--fail-with-body", "--max-time", "60", "--data-binary", "@-", url};
}

}  // namespace

std::string ClickHouseServer::enable_https() {
  const std::string key = folder_ / "key.pem";
  const std::string group = folder_ / "group.pem";
  output_of({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext",
             "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate()});
  output_of({"openssl", "genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt", "group:ffdhe2048", "-out", group});
  more_configuration += fmt::format(
      "<https_port>{}</https_port><openSSL><server><certificateFile>{}</certificateFile>"
      "<privateKeyFile>{}</privateKeyFile><dhParamsFile>{}</dhParamsFile><verificationMode>none</verificationMode>"
      "</server></openSSL>",
      https_port_, certificate(), key, group);
  return "https://127.0.0.1:" + std::to_string(https_port_);
}

void ClickHouseServer::start() {
  setenv("no_proxy", "*", 1);
  folder_.write("users.xml",
                fmt::format(users, "<networks><ip>127.0.0.1</ip></networks><quota>default</quota>", password));
  const std::string path = folder_.write(
      "config.xml", fmt::format(configuration, folder_.path(), http_port_, native_port_, more_configuration));
  reserved_.reset();
  process_.emplace(std::vector<std::string>{"/usr/sbin/clickhouse-server", "--config-file=" + path},
                   Launch{.folder = folder_.path()});
  process_->await([&] {
    usleep(50'000);
    return run(curl(url()), {.input = "SELECT 1"}).status == 0;
  });
}

void ClickHouseServer::kill() {
  process_->signal(SIGKILL);
  process_->finish();
  process_.reset();
}

std::string ClickHouseServer::ask(const std::string& sql) const { return output_of(curl(url()), {.input = sql}); }

ClickHouseCluster::ClickHouseCluster() {
  const auto replica = [](const ClickHouseServer& server) {
    return fmt::format("<replica><host>127.0.0.1</host><port>{}</port></replica>", server.native_port());
  };
  for (ClickHouseServer& server : shards) {
    server.more_configuration = fmt::format(
        "<remote_servers><two><shard>{0}</shard><shard>{1}</shard></two><mirrored><shard>{0}{1}</shard></mirrored>"
        "</remote_servers>",
        replica(shards[0]), replica(shards[1]));
    server.start();
  }
}

}  // namespace unspool::test
