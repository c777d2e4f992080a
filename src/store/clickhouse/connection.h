#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/clickhouse/address.h"
#include "store/http.h"
#include "support/failure.h"

namespace unspool::store {

// Any bytes as SQL: a string, and the name of a database or table.
std::string sql_string(std::string_view text);
std::string sql_name(std::string_view text);

// A table that travels with a query, for the right side of IN.
struct SentTable {
  std::string name;
  std::string columns;
  std::string rows;
};

// The server, or a shard that it asked, lacks a table.
class MissingTable : public Failure {
 public:
  using Failure::Failure;
};

// ClickHouse's HTTP interface. All rows are in RowBinary. Everything throws Failure, which holds no credential.
class Connection {
 public:
  Connection(Address address, std::function<bool()> should_stop, std::string select_settings = "");

  // A second one with the same settings, for another thread.
  Connection duplicate() const { return {address_, {}, select_settings_}; }

  const Address& address() const { return address_; }
  std::string table(std::string_view name) const { return sql_name(address_.database) + "." + std::string(name); }

  void execute(const std::string& sql);
  void insert(std::string_view table_name, std::string_view columns, std::string_view rows);

  // With tables, the SQL goes in the URL, so it must be short. If it throws, `take_rows` may have had a part.
  void select(const std::string& sql, const std::vector<SentTable>& tables, const TakeBytes& take_rows);

  // Later queries fail unless each shard has a replica that is up to date.
  void avoid_stale_replicas();

 private:
  void send(const std::string& parameters, HttpRequest request);

  Address address_;
  HttpClient client_;
  std::string select_settings_;
};

}  // namespace unspool::store
