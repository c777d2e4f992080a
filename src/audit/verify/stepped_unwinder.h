#pragma once

#include <optional>

#include "audit/verify/comparison.h"
#include "audit/verify/stepper.h"
#include "binary/table_preference.h"
#include "target/address_space.h"
#include "unwind/predictions.h"
#include "unwind/rule_cache.h"

namespace unspool::verify {

// The tables to ask, so that `only_source` gets to answer.
binary::TablePreference tables_for(std::optional<Method> only_source);

// The profiler's walker, code source and caches, set on a stopped thread. Like a sample, it sees nothing just below
// sp; unlike one, it can reach all the rest of the thread's stacks. Its caches are large: keep it on the heap.
class SteppedUnwinder {
 public:
  // `as_library` takes away the rows from a function's entry, which libunspool cannot derive. It adds the
  // library's predictions, and checks each answer against a walk with no cache.
  SteppedUnwinder(Stepper& stepper, std::optional<Method> only_source, bool as_library)
      : stepper_(stepper), only_source_(only_source), as_library_(as_library) {}

  // The answer lasts until the next call.
  const Answer& unwind(const Stop& stop, const target::AddressSpace& space);

 private:
  template <class Arch>
  class Code;

  template <class Arch, class Sink>
  Ending walk(const Stop& stop, const target::AddressSpace& space, bool uses_caches, Sink sink);

  Stepper& stepper_;
  std::optional<Method> only_source_;
  bool as_library_;
  RuleCache cache_;
  PredictionTable predictions_;
  uint64_t predicted_version_ = 0;  // of the address space that the predictions are for
  Answer answer_;
};

}  // namespace unspool::verify
