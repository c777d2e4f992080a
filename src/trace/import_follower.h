#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trace/prober.h"
#include "trace/sites.h"

namespace unspool::trace {

// Follows tail calls to other modules. The exits of the callee take the place of the jump: they are reached with the
// sp and the return address of the traced call. Every module that exports the name is probed, so it does not matter
// which of them the loader binds, or when.
class ImportFollower {
 public:
  struct Followed {
    std::vector<Probe> probes;
    std::set<std::string_view> callees;
  };

  // `probes` are all those of one function.
  Followed follow(const ProcessCode& code, const std::vector<Probe>& probes);

 private:
  using Site = std::pair<const LoadedModule*, uint64_t>;  // with a link-time address

  struct ModuleFacts {
    std::optional<SiteFinder> finder;
    std::map<uint64_t, std::string_view> callees;            // by jump
    std::map<std::string_view, std::optional<Sites>> exits;  // by exported name; nothing if they cannot be told
  };

  std::string_view callee_at(const Site& jump);
  std::map<Site, uint32_t> exits_of(const ProcessCode& code, std::string_view name);
  std::optional<Sites> find_exits(const LoadedModule& module, std::string_view name);

  std::map<const process::Module*, ModuleFacts> modules_;
};

}  // namespace unspool::trace
