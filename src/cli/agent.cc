#include "agent/agent.h"

#include <sys/utsname.h>

#include "cli/stores.h"
#include "store/clickhouse/clickhouse.h"
#include "support/failure.h"

namespace unspool::cli {
namespace {

constexpr uint64_t megabyte = 1'000'000;

struct AgentArguments {
  agent::AgentOptions agent;
  uint64_t most_megabytes = agent.most_bytes / megabyte;
  std::optional<std::string> cgroup;
  std::vector<std::string> labels;
};

int run(const AgentArguments& options) {
  agent::AgentOptions agent = options.agent;
  if (agent.store.empty()) throw Failure("name a file for the samples, as in 'unspool agent --store agent.db'");
  if (options.cgroup == "") throw Failure("--cgroup is empty; leave it out to sample the whole machine");
  if (!agent.url.empty() && !store::is_url(agent.url))
    throw Failure("--ship needs a URL that starts with http:// or https://");
  for (const std::string& label : options.labels) {
    const auto [key, value] = split_label(label, "--label");
    if (key == "host" || key == "executable" || key == "cgroup") {
      throw Failure("--label {} is set by the agent itself{}", key, key == "host" ? "; change it with --host" : "");
    }
    if (!agent.labels.emplace(key, value).second) throw Failure("--label {} is given twice", key);
  }
  if (utsname system = {}; agent.host.empty() && uname(&system) == 0) agent.host = system.nodename;
  agent.cgroup = options.cgroup.value_or("");
  agent.most_bytes = options.most_megabytes * megabyte;
  if (agent.window_ns < 100 * millisecond || agent.window_ns > 600 * second)
    throw Failure("--window must be from 100ms to 10m");
  agent::run_agent(agent, print_warning);
  return exit_success;
}

}  // namespace

Action define_agent(Command command) {
  const auto options = std::make_shared<AgentArguments>();
  agent::AgentOptions& agent = options->agent;
  command.text("--store", "FILE", agent.store, "Where the samples are kept; it is made if need be");
  command.text("--cgroup", "DIR", options->cgroup, "Sample this cgroup, and not the whole machine");
  command.number("-F,--frequency", "HZ", agent.frequency_hz, 1, 10'000, "Samples per second of CPU time (default 99)");
  command.flag("--off-cpu", agent.off_cpu,
               "Also sample the time that threads are blocked, 100 threads a second at most");
  command.repeated("--label", "KEY=VALUE", options->labels, "Attach this to every sample; may be repeated");
  command.text("--host", "NAME", agent.host, "This machine's name in the store (default: its host name)");
  command.duration("--retain", agent.retain_ns, "Drop what is older than this (default 7d)");
  command.number("--max-size", "MB", options->most_megabytes, 1, 1'000'000,
                 "Drop the oldest to keep the file within this (default 1000)");
  command.text("--ship", "URL", agent.url, "Also send the samples to this ClickHouse server");
  command.text("--otlp", "URL", agent.otlp_url, "Also send them to this receiver of OpenTelemetry profiles, over HTTP");
  command.duration("--ship-every", agent.ship_interval_ns, "Send no more often than this (default: each window)");
  command.duration("--window", agent.window_ns, "Add up samples over this long (default 10s)");
  command.duration("-d,--duration", agent.duration_ns, "Stop after this long (default: never)");
  command.choice("--engine", {"auto", "bpf", "perf"}, agent.engine, "How samples are taken (default auto)");
  command.examples(R"(  unspool agent --store /var/lib/unspool/agent.db
  unspool agent --store shop.db --cgroup /sys/fs/cgroup/shop.slice --label version=1.4 --ship https://clickhouse:8443
  unspool agent --store agent.db --otlp http://collector:4318
  unspool report shop.db --since 10m)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
