#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "process/address_space.h"
#include "process/table_preference.h"
#include "verify/comparison.h"
#include "verify/stepper.h"

namespace unspool::verify {

// The tables to ask, so that `only_source` gets to answer.
process::TablePreference tables_for(std::optional<Method> only_source);

// The profiler's walker, code source and caches, set on a stopped thread. Like a sample, it sees nothing just below
// sp; unlike one, it can reach all the rest of the thread's stacks.
class SteppedUnwinder {
 public:
  // `as_library` takes away the rows from a function's entry, which libunspool cannot derive.
  SteppedUnwinder(Stepper& stepper, std::optional<Method> only_source, bool as_library);
  ~SteppedUnwinder();

  // The answer lasts until the next call.
  const Answer& unwind(const Stop& stop, const process::AddressSpace& space);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unspool::verify
