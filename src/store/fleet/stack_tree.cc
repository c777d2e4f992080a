#include "store/fleet/stack_tree.h"

#include <algorithm>

#include "store/codes.h"
#include "store/fleet/row_binary.h"
#include "support/bytes.h"

namespace unspool::store {

using profile::no_id;
using profile::StackId;

void StackTree::add(const PackedStack& packed) {
  require_well_formed(packed.ending < ending_count, "stack");
  intern_entry({packed.key, intern_path(packed.frames), static_cast<Ending>(packed.ending)});
}

StackTree::Entry StackTree::find(uint64_t key) { return intern_entry({key}); }

StackId StackTree::intern_path(const std::string& bytes) {
  const size_t shared = std::ranges::mismatch(bytes, previous_).in1 - bytes.begin();
  while (steps_.back().bytes > shared) steps_.pop_back();
  modules_.resize(steps_.back().modules);
  previous_ = bytes;

  for (Cursor in(region_of(std::string_view(bytes).substr(steps_.back().bytes))); !in.at_end();) {
    const uint8_t method = in.u8();
    const uint64_t number = in.uleb();
    if (number == modules_.size()) modules_.push_back(in.u64());
    const uint64_t offset = in.uleb();
    require_well_formed(in.ok() && number < modules_.size() && method < method_codes.size(), "stack");
    const StackId stack = intern_stack({steps_.back().stack, frame_index_.intern(frames_, {modules_[number], offset}),
                                        method_codes[method].method, method_codes[method].is_late});
    steps_.push_back({bytes.size() - in.remaining(), modules_.size(), stack});
  }
  return steps_.back().stack;
}

StackId StackTree::intern_stack(const profile::Stack& wanted) {
  const auto append = [&] {
    stacks_.push_back(wanted);
    first_callees_.push_back(no_id);
    return static_cast<StackId>(stacks_.size() - 1);
  };
  if (wanted.callers != no_id) {
    const StackId first = first_callees_[wanted.callers];
    if (first == no_id) {
      const StackId id = append();
      return first_callees_[wanted.callers] = id;
    }
    if (stacks_[first] == wanted) return first;
  }
  const auto matches = [&](const LaterCallee& callee) { return callee.row == wanted; };
  const auto make = [&] { return LaterCallee{wanted, append()}; };
  return later_callees_[callee_index_.intern(later_callees_, callee_key({wanted}), matches, make)].id;
}

StackTree::Entry StackTree::intern_entry(const Entry& wanted) {
  const auto matches = [&](const Entry& entry) { return entry.key == wanted.key; };
  return entries_[entry_index_.intern(entries_, wanted.key, matches, [&] { return wanted; })];
}

}  // namespace unspool::store
