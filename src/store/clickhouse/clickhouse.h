#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/fleet/store.h"
#include "store/http.h"

namespace unspool::store {

class ClickHouse : public Store {
 public:
  // Takes http(s)://HOST[:PORT][/DATABASE][?cluster=NAME], and checks it and the credentials' source without asking the
  // server. A request ends early, with a Failure, once `should_stop` is true; that is asked about once a second.
  static std::unique_ptr<ClickHouse> open(const std::string& url, std::function<bool()> should_stop = {});

  // Makes whatever part of the schema is missing.
  virtual void create() = 0;

  // Creates the schema if it must. When it returns, the rows are on the disks of their shards; samples go last. If it
  // throws, some may be there.
  virtual void add(const Rows& rows) = 0;
};

}  // namespace unspool::store
