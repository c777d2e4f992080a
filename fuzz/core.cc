// A core file, plain or under zstd, up to its stacks and deadlocks.

#include "collect/core_stacks.h"
#include "files.h"
#include "input.h"

namespace unspool::fuzz {

void fuzz(Input& input) {
  constexpr uint64_t most_unpacked = 1 << 20;
  const Descriptor copy = memory_file(text_of(input.whole()));
  const sources::core::CoreBytes bytes(path_in_proc(copy), most_unpacked);
  binary::FileFinder finder;
  finder.disable_debuginfod();
  const profile::ThreadStacks stacks =
      collect::read_core_stacks(bytes, {finder, "", {}}, [](profile::Builder&, std::span<const binary::Origin>) {});
  require(!stacks.states.empty() && stacks.states.size() == stacks.profile.samples.size(), "each thread has a state");
  for (const std::vector<size_t>& cycle : stacks.deadlocks) {
    for (size_t i = 0; i < cycle.size(); ++i) {
      const auto& mutex = stacks.states[cycle[i]].mutex;
      require(mutex && mutex->owner == stacks.thread(cycle[(i + 1) % cycle.size()]).tid,
              "each thread of a deadlock waits for the next");
    }
  }
}

}  // namespace unspool::fuzz
