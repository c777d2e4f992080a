#include "binary/flow/function_table.h"

#include <algorithm>
#include <utility>

namespace unspool::flow {

const FunctionTable::Function* FunctionTable::find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
  return after != functions_.begin() && after[-1].contains(address) ? &after[-1] : nullptr;
}

void FunctionTable::sort_functions() {
  std::ranges::sort(functions_, {}, [](const Function& function) { return std::pair(function.start, function.end); });
}

}  // namespace unspool::flow
