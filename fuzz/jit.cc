// A jitdump, or else a perf map, and the naming of addresses by it.

#include "input.h"
#include "target/runtimes/jit/described_code.h"
#include "target/runtimes/jit/jit_timeline.h"

namespace unspool::fuzz {

void fuzz(Input& input) {
  const std::vector<target::jit::GeneratedFunction> functions =
      target::jit::parse_jitdump(input.whole()).value_or(target::jit::parse_perf_map(text_of(input.whole())));
  std::vector<target::jit::Sighting> sightings = {{0}, {UINT64_MAX}};
  for (const target::jit::GeneratedFunction& function : functions) {
    touch(function.name);
    touch(text_of(function.instructions));
    target::jit::DescribedCode code;
    code.add({function.start, function.start + function.size, {}, function.eh_frame, 0x18});
    Row row;
    code.find_row(function.start + 1, row);
    sightings.push_back({function.start, function.earliest_ns});
  }
  const std::vector<target::jit::Candidates> found = find_candidates(functions, sightings);
  for (size_t i = 0; i < sightings.size(); ++i) touch(name_candidates(functions, sightings[i].address, found.at(i)));
}

}  // namespace unspool::fuzz
