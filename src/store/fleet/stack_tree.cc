#include "store/fleet/stack_tree.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "store/codes.h"
#include "store/fleet/row_binary.h"
#include "support/bytes.h"

namespace unspool::store {

using profile::no_id;
using profile::StackId;

namespace {

size_t common_prefix(std::string_view a, std::string_view b) {
  constexpr size_t word = 8;
  const size_t size = std::min(a.size(), b.size());
  size_t shared = 0;
  while (shared + word <= size && std::memcmp(&a[shared], &b[shared], word) == 0) shared += word;
  while (shared < size && a[shared] == b[shared]) ++shared;
  return shared;
}

}  // namespace

void StackTree::add(const PackedStack& packed) {
  require_well_formed(packed.ending < ending_count, "stack");
  entries_.push_back({packed.key, intern_path(packed.frames), static_cast<Ending>(packed.ending)});
}

std::vector<StackTree::Entry> StackTree::find(const KeyIndex& keys) const {
  constexpr size_t ahead = 16;
  std::vector<Entry> found;
  found.reserve(keys.all().size());
  for (const uint64_t key : keys.all()) found.push_back({key});
  for (size_t i = entries_.size(); i-- > 0;) {
    if (i >= ahead) keys.prefetch(entries_[i - ahead].key);
    if (const std::optional<uint32_t> number = keys.find(entries_[i].key)) found[*number] = entries_[i];
  }
  return found;
}

void StackTree::keep_only(const KeyIndex& keys) {
  std::erase_if(entries_, [&](const Entry& entry) { return !keys.find(entry.key); });
  std::vector<bool> is_used(stacks_.size());
  for (const Entry& entry : entries_) {
    for (StackId id = entry.stack; id != no_id && !is_used[id]; id = stacks_[id].callers) is_used[id] = true;
  }
  StackTree kept;
  std::vector<StackId> new_stacks(stacks_.size());
  std::vector<profile::FrameId> new_frames(frames_.size(), no_id);
  const auto renumber = [&](StackId& id) { id = id == no_id ? no_id : new_stacks[id]; };
  StackId count = 0;
  for (StackId id = 0; id < stacks_.size(); ++id) {
    if (!is_used[id]) continue;
    profile::Stack stack = stacks_[id];
    if (new_frames[stack.frame] == no_id) {
      new_frames[stack.frame] = static_cast<profile::FrameId>(kept.frames_.size());
      kept.frames_.push_back(frames_[stack.frame]);
    }
    stack.frame = new_frames[stack.frame];
    renumber(stack.callers);
    stacks_[new_stacks[id] = count++] = stack;
  }
  stacks_.resize(count);
  for (Entry& entry : entries_) renumber(entry.stack);
  kept.stacks_ = std::move(stacks_);
  kept.entries_ = std::move(entries_);
  *this = std::move(kept);
}

StackId StackTree::intern_path(const std::string& bytes) {
  const size_t shared = common_prefix(bytes, previous_);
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

}  // namespace unspool::store
