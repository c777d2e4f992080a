// A jitdump, or else a perf map, and the naming of addresses by it.

#include "input.h"
#include "symbols/jit_timeline.h"

namespace unspool::fuzz {

void fuzz(Input& input) {
  const std::vector<symbols::GeneratedFunction> functions =
      symbols::parse_jitdump(input.whole()).value_or(symbols::parse_perf_map(text_of(input.whole())));
  std::vector<symbols::Sighting> sightings = {{0}, {UINT64_MAX}};
  for (const symbols::GeneratedFunction& function : functions) {
    touch(function.name);
    sightings.push_back({function.start, function.time_ns});
  }
  require(symbols::name_sightings(functions, sightings).size() == sightings.size(), "each sighting gets a name");
}

}  // namespace unspool::fuzz
