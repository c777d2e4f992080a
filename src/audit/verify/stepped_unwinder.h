#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "audit/verify/comparison.h"
#include "audit/verify/stepper.h"
#include "binary/table_preference.h"
#include "target/address_space.h"

namespace unspool::verify {

// The tables to ask, so that `only_source` gets to answer.
binary::TablePreference tables_for(std::optional<Method> only_source);

// The profiler's walker, code source and caches, set on a stopped thread. Like a sample, it sees nothing just below
// sp; unlike one, it can reach all the rest of the thread's stacks.
class SteppedUnwinder {
 public:
  // `as_library` takes away the rows from a function's entry, which libunspool cannot derive.
  SteppedUnwinder(Stepper& stepper, std::optional<Method> only_source, bool as_library);
  ~SteppedUnwinder();

  // The answer lasts until the next call.
  const Answer& unwind(const Stop& stop, const target::AddressSpace& space);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unspool::verify
