#pragma once

// A fleet's store as a subcommand's input: an agent's file, or a URL.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/naming.h"
#include "store/fleet/store.h"
#include "support/text.h"

namespace unspool::cli {

struct QueryOptions {
  std::optional<uint32_t> since;
  std::optional<uint32_t> until;
  std::vector<std::string> where;
  std::string by;      // what the report will group by
  std::string prefix;  // of the options' names

  bool is_given() const { return since || until || !where.empty(); }
};

// --since, --until and --where, each after the prefix.
void define_query_options(Command& command, QueryOptions& options, const std::string& prefix = "");

// What the base is not given is the profile's: its time, if it has neither end, and each key of --where.
QueryOptions with_defaults(QueryOptions base, const QueryOptions& profile);

// Whether it chooses containers or pods, and the other side does not choose the same.
bool has_own_instances(const QueryOptions& side, const QueryOptions& other);

// Throws Failure, naming the option, unless it is KEY=VALUE.
std::pair<std::string, std::string> split_label(const std::string& text, const char* option);

// Null for any other file.
std::unique_ptr<store::Store> open_store(const std::string& path, bool to_write = false);

store::Query make_query(const QueryOptions& options, const std::string& path);
std::string describe(const store::Query& query);
std::string local_time(uint32_t unix_time);

// Frames that have no names yet get those that can be found here, if it is a file or folders are given.
profile::Profile read_store(store::Store& store, const std::string& path, const QueryOptions& options,
                            const NameOptions& names);

}  // namespace unspool::cli
