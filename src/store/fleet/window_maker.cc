#include "store/fleet/window_maker.h"

#include <algorithm>
#include <utility>

#include "store/fleet/keys.h"
#include "store/fleet/totals.h"
#include "symbols/frame_namer.h"

namespace unspool::store {

using profile::no_id;

void WindowMaker::add(const std::string& executable, const std::string& cgroup, const profile::Sample& sample) {
  counts_[{executable, cgroup}][uint64_t{sample.stack} << 8 | static_cast<uint8_t>(sample.ending)] +=
      static_cast<uint32_t>(sample.count);
}

Rows WindowMaker::finish(const profile::Profile& profile, SampleRow window) {
  extend_keys(profile);
  Rows rows;
  if (window.lost > 0) rows.samples.push_back(window);
  window.lost = 0;
  for (const auto& [series, counts] : std::exchange(counts_, {})) {
    SampleRow& row = rows.samples.emplace_back(window);
    std::tie(row.executable, row.cgroup) = series;
    const uint64_t executable_key = key_of(row.executable);
    std::map<uint64_t, uint32_t> by_key;
    for (const auto& [stack_and_ending, count] : counts) {
      const auto stack = static_cast<profile::StackId>(stack_and_ending >> 8);
      const auto ending = static_cast<uint8_t>(stack_and_ending);
      const uint64_t key = extend_key(stack == no_id ? 0 : stack_keys_[stack], ending);
      by_key[key] += count;
      if (is_news(extend_key(executable_key, key)))
        tell_of_stack(profile, stack, {window.time, row.executable, key, ending}, rows);
    }
    for (const auto& [key, count] : by_key) {
      row.stacks.push_back(key);
      row.counts.push_back(count);
    }
  }
  return rows;
}

void WindowMaker::forget_profile() {
  places_.clear();
  stack_keys_.clear();
}

void WindowMaker::forget_what_was_told() { std::ranges::fill(told_, 0); }

// What cannot be named elsewhere is known by its name: its addresses differ from one host or process to the next.
void WindowMaker::extend_keys(const profile::Profile& profile) {
  std::vector<uint64_t> module_keys;
  module_keys.reserve(profile.modules.size());
  for (const profile::Module& module : profile.modules) {
    module_keys.push_back(key_of(symbols::can_be_named_later(module) ? module.build_id : module.path));
  }
  for (const profile::Frame& frame : std::span(profile.frames).subspan(places_.size())) {
    const bool is_by_name = !symbols::can_be_named_later(profile.modules[frame.module]) && frame.function != no_id;
    places_.push_back(
        {module_keys[frame.module], is_by_name ? key_of(profile.functions[frame.function].name) : frame.offset});
  }
  for (const auto& [callers, frame, method] : std::span(profile.stacks).subspan(stack_keys_.size())) {
    const uint64_t outer = extend_key(callers == no_id ? 0 : stack_keys_[callers], static_cast<uint8_t>(method));
    stack_keys_.push_back(extend_key(extend_key(outer, places_[frame].module), places_[frame].offset));
  }
}

void WindowMaker::tell_of_stack(const profile::Profile& profile, profile::StackId stack, StackRow row, Rows& rows) {
  for (; stack != no_id; stack = profile.stacks[stack].callers) {
    const profile::Frame& frame = profile.frames[profile.stacks[stack].frame];
    const auto [module_key, offset] = places_[profile.stacks[stack].frame];
    row.modules.push_back(module_key);
    row.offsets.push_back(offset);
    row.methods.push_back(static_cast<uint8_t>(profile.stacks[stack].method));
    if (!is_news(extend_key(module_key, offset))) continue;
    const profile::Module& module = profile.modules[frame.module];
    rows.frames.push_back(row_of(frame, profile, module_key, symbols::can_be_named_later(module) ? unnamed : final));
    rows.frames.back().offset = offset;
    if (is_news(module_key)) rows.modules.push_back(row_of(module, module_key));
  }
  std::ranges::reverse(row.modules);
  std::ranges::reverse(row.offsets);
  std::ranges::reverse(row.methods);
  rows.stacks.push_back(std::move(row));
}

bool WindowMaker::is_news(uint64_t key) { return std::exchange(told_[key % told_.size()], key) != key; }

}  // namespace unspool::store
