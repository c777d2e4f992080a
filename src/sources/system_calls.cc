#include "sources/system_calls.h"

#include <asm/unistd.h>

#include <unordered_map>

namespace unspool::sources {

const char* name_of_system_call(int64_t number) {
  static const std::unordered_map<int64_t, const char*> names = {
#include "sources/system_calls.inc"
  };
  const auto found = names.find(number);
  return found != names.end() ? found->second : nullptr;
}

}  // namespace unspool::sources
