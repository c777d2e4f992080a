#include "collect/deadlocks.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

namespace unspool::collect {
namespace {

using profile::no_id;

constexpr size_t nobody = SIZE_MAX;

// glibc's function waits itself, or through one other.
bool is_locking_mutex(const profile::Profile& profile, profile::StackId id) {
  for (int depth = 0; depth < 2 && id != no_id; ++depth, id = profile.stacks[id].callers) {
    const profile::FunctionId function = profile.frames[profile.stacks[id].frame].function;
    if (function == no_id) continue;
    std::string_view name = profile.functions[function].name;
    name = name.substr(0, name.find('@'));
    if (name.ends_with("pthread_mutex_lock") || name.ends_with("pthread_mutex_cond_lock")) return true;
  }
  return false;
}

// Each thread waits for at most one other, so a path that meets itself has found its only cycle.
std::vector<std::vector<size_t>> find_cycles(const std::vector<size_t>& next) {
  std::vector<std::vector<size_t>> cycles;
  std::vector<size_t> reached_from(next.size(), nobody);
  for (size_t start = 0; start < next.size(); ++start) {
    size_t at = start;
    for (; at != nobody && reached_from[at] == nobody; at = next[at]) reached_from[at] = start;
    if (at == nobody || reached_from[at] != start) continue;
    std::vector<size_t>& cycle = cycles.emplace_back(1, at);
    while (next[cycle.back()] != at) cycle.push_back(next[cycle.back()]);
    std::ranges::rotate(cycle, std::ranges::min_element(cycle));
  }
  return cycles;
}

}  // namespace

void find_deadlocks(std::span<const ThreadLocking> threads, profile::ThreadStacks& stacks) {
  std::map<uint32_t, size_t> by_own_id;
  for (size_t i = 0; i < threads.size(); ++i) {
    if (const auto [entry, is_new] = by_own_id.emplace(threads[i].own_id, i); !is_new) entry->second = nobody;
  }
  std::vector<size_t> next(threads.size(), nobody);
  for (size_t i = 0; i < threads.size(); ++i) {
    const std::optional<sources::MutexWait>& wait = threads[i].wait;
    if (!wait || !(wait->is_certain || is_locking_mutex(stacks.profile, stacks.profile.samples[i].stack))) continue;
    const auto owner = by_own_id.find(wait->owner);
    // The kernel hands a priority-inheriting mutex to a waiter before that runs again.
    if (owner == by_own_id.end() || owner->second == nobody || (wait->is_certain && owner->second == i)) continue;
    next[i] = owner->second;
    stacks.states[i].mutex = {wait->mutex, stacks.thread(owner->second).tid};
  }
  stacks.deadlocks = find_cycles(next);
}

}  // namespace unspool::collect
