#pragma once

#include <cstdint>

#include "unwind/arch/architectures.h"
#include "unwind/predictions.h"
#include "unwind/rule_cache.h"

namespace unspool::library {

// What all walks keep for later ones, by address.
struct CodeCaches {
  RuleCache rules;
  PredictionTable predictions;

  // Forgets the code in [start, end), and so the return address at its end too. Predictions are made from rules, so
  // they go last.
  void erase(uint64_t start, uint64_t end) {
    rules.erase(start, end + 1);
    predictions.erase<HostArch>(start, end + 1);
  }
};

// Hidden, so that the walker's loop reaches it without a load from the global offset table.
[[gnu::visibility("hidden")]] extern CodeCaches code_caches;

}  // namespace unspool::library
