#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "cli/stores.h"
#include "store/clickhouse/address.h"
#include "store/clickhouse/clickhouse.h"
#include "support/failure.h"
#include "support/numbers.h"

namespace unspool::cli {
namespace {

struct StoreArguments {
  std::string store;
  bool creates = false;
  QueryOptions query;
};

void list(const StoreArguments& options) {
  const std::unique_ptr<store::Store> store = open_store(options.store);
  if (!store) throw Failure("'{}' is not an agent's store; 'unspool report' reads other files", options.store);
  const store::Query query = make_query(options.query, options.store);
  std::vector<store::Holding> holdings = store->list(query);
  if (holdings.empty())
    return fmt::print(stderr, "{} holds no samples{}\n", printable(store->name()), printable(describe(query)));
  std::ranges::sort(holdings, [](const store::Holding& a, const store::Holding& b) {
    return std::tie(a.key, b.samples, a.value) < std::tie(b.key, a.samples, b.value);
  });
  fmt::print("{:>15}  {:<19}  {:<19}  Where\n", "Samples", "Since", "Until");
  for (const auto& [key, value, samples, first, last] : holdings) {
    fmt::print("{:>15}  {}  {}  {}={}\n", with_commas(samples), local_time(first), local_time(last), printable(key),
               printable(value));
  }
}

int run(const StoreArguments& options) {
  if (options.store.empty()) throw Failure("name an agent's store or a URL, as in 'unspool store agent.db'");
  if (!options.creates) {
    list(options);
    return exit_success;
  }
  if (!store::is_url(options.store)) throw Failure("--create is for a URL; an agent makes its own file");
  store::check_password_route(options.store, print_warning);
  const std::unique_ptr<store::ClickHouse> server = store::ClickHouse::open(options.store);
  server->create();
  fmt::print(stderr, "{} is ready\n", printable(server->name()));
  return exit_success;
}

}  // namespace

Action define_store(Command command) {
  const auto options = std::make_shared<StoreArguments>();
  command.text("STORE", " ", options->store, "An agent's file, or the URL of a ClickHouse server");
  command.flag("--create", options->creates, "Make the tables on the server, instead of listing");
  define_query_options(command, options->query);
  command.examples(R"(  unspool store agent.db
  unspool store https://clickhouse:8443 --since 1d --where service=shop
  unspool store 'https://shard1:8443/unspool?cluster=main' --create)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
