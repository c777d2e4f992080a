#include "fleet/packed_stack.h"

#include <algorithm>

#include "fleet/row_binary.h"

namespace unspool::fleet {
namespace {

constexpr size_t usual_frame_size = 4;

void require(bool condition) {
  if (!condition) throw Failure("the store is damaged: it has a malformed stack");
}

}  // namespace

PackedStack pack(const StackRow& stack) {
  require(stack.offsets.size() == stack.modules.size() && stack.methods.size() == stack.modules.size());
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

StackRow unpack(const PackedStack& packed) {
  StackRow stack = {packed.time, packed.executable, packed.key, packed.ending};
  const size_t likely_depth = packed.frames.size() / usual_frame_size;
  stack.modules.reserve(likely_depth);
  stack.offsets.reserve(likely_depth);
  stack.methods.reserve(likely_depth);
  std::vector<uint64_t> modules;
  modules.reserve(likely_depth);
  for (Cursor in({reinterpret_cast<const uint8_t*>(packed.frames.data()), packed.frames.size()}); !in.at_end();) {
    stack.methods.push_back(in.read<uint8_t>());
    const uint64_t number = in.uleb();
    if (number == modules.size()) modules.push_back(in.read<uint64_t>());
    stack.offsets.push_back(in.uleb());
    require(in.ok() && number < modules.size());
    stack.modules.push_back(modules[number]);
  }
  return stack;
}

}  // namespace unspool::fleet
