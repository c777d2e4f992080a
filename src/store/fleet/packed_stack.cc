#include "store/fleet/packed_stack.h"

#include <algorithm>

#include "store/fleet/row_binary.h"

namespace unspool::store {

PackedStack pack(const StackRow& stack) {
  require_well_formed(have_size(stack.modules.size(), stack.offsets, stack.methods), "stack");
  PackedStack packed = {stack.time, stack.executable, stack.key, stack.ending};
  std::vector<uint64_t> modules;
  for (size_t i = 0; i < stack.modules.size(); ++i) {
    row_binary::write(packed.frames, stack.methods[i]);
    const size_t number = std::ranges::find(modules, stack.modules[i]) - modules.begin();
    row_binary::write_length(packed.frames, number);
    if (number == modules.size()) row_binary::write(packed.frames, modules.emplace_back(stack.modules[i]));
    row_binary::write_length(packed.frames, stack.offsets[i]);
  }
  return packed;
}

}  // namespace unspool::store
