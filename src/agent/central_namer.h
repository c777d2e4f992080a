#pragma once

#include <functional>
#include <map>

#include "store/fleet/store.h"
#include "symbols/symbolizer.h"

namespace unspool::agent {

// Gives those of a module's frames the best names that can be found, and raises their levels. None gets worse.
symbols::Found name_frames(const store::ModuleRow& module, std::span<store::FrameRow> frames,
                           binary::FileFinder& finder);

// Names each frame of a store once. A module whose debug data is missing is tried again, ever more seldom; one
// for which debuginfod failed, in the next round.
class CentralNamer {
 public:
  using OnAttempt = std::function<void(const profile::Module&, symbols::Found)>;

  CentralNamer(store::Store& store, uint64_t first_retry_ns) : store_(store), first_retry_ns_(first_retry_ns) {}

  // Does what is due, and reports each module that it tried.
  void run_round(binary::FileFinder& finder, const OnAttempt& on_attempt);

 private:
  struct Attempt {
    symbols::Found found = symbols::Found::nothing;
    uint64_t pause_ns = 0;
    uint64_t retry_at_ns = 0;
  };

  store::Store& store_;
  const uint64_t first_retry_ns_;
  std::map<uint64_t, Attempt> attempts_;  // by module
};

}  // namespace unspool::agent
