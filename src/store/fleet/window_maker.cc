#include "store/fleet/window_maker.h"

#include <algorithm>
#include <utility>

#include "store/codes.h"
#include "store/fleet/keys.h"
#include "store/fleet/totals.h"
#include "support/text.h"

namespace unspool::store {

using profile::no_id;

namespace {

// One build may run under several names, and each is a module.
uint64_t module_key_of(const profile::Module& module) {
  if (!module.can_be_named_later()) return key_of(module.path);
  return key_of(base_name(module.path), key_of(module.build_id));
}

}  // namespace

void WindowMaker::add(const std::string& executable, const std::string& cgroup, const profile::Sample& sample) {
  auto series = counts_.find(std::tie(sample.event, executable, cgroup));
  if (series == counts_.end()) series = counts_.try_emplace({sample.event, executable, cgroup}).first;
  series->second[uint64_t{sample.stack} << 8 | static_cast<uint8_t>(sample.ending)] +=
      static_cast<uint32_t>(sample.count);
}

Rows WindowMaker::finish(const profile::Profile& profile, SampleRow window) {
  extend_keys(profile);
  Rows rows;
  rows.samples.push_back(window);
  window.lost = 0;
  if (profile.run.has_waits()) rows.waits.push_back(window);
  for (const auto& [series, counts] : std::exchange(counts_, {})) {
    const profile::Event& event = profile.run.events[std::get<profile::EventId>(series)];
    const bool is_wait = event.is_wait();
    SampleRow& row = (is_wait ? rows.waits : rows.samples).emplace_back(window);
    if (is_wait) row.frequency_hz = event.frequency_hz;
    std::tie(std::ignore, row.executable, row.cgroup) = series;
    const uint64_t executable_key = key_of(row.executable);
    std::map<uint64_t, uint32_t> by_key;
    for (const auto& [stack_and_ending, count] : counts) {
      const auto stack = static_cast<profile::StackId>(stack_and_ending >> 8);
      const auto ending = static_cast<uint8_t>(stack_and_ending);
      const uint64_t key = extend_key(stack == no_id ? 0 : stack_keys_[stack], ending);
      by_key[key] += count;
      if (insert_if_new(extend_key(executable_key, key)))
        emit_stack(profile, stack, {window.time, row.executable, key, ending}, rows);
    }
    for (const auto& [key, count] : by_key) {
      row.stacks.push_back(key);
      row.counts.push_back(count);
    }
  }
  return rows;
}

uint64_t WindowMaker::discard() {
  uint64_t total = 0;
  for (const auto& [series, counts] : std::exchange(counts_, {})) {
    if (std::get<profile::EventId>(series) != 0) continue;
    for (const auto& [stack, count] : counts) total += count;
  }
  return total;
}

void WindowMaker::forget_profile() {
  frame_keys_.clear();
  stack_keys_.clear();
}

void WindowMaker::forget_emitted_rows() {
  std::ranges::fill(emitted_, 0);
  for (FrameKey& key : frame_keys_) key.is_emitted = false;
}

// What cannot be named elsewhere is known by its name: its addresses differ from one host or process to the next.
// The offset of a runtime's frame is already a hash of its names and lines.
void WindowMaker::extend_keys(const profile::Profile& profile) {
  std::vector<uint64_t> module_keys(profile.modules.size());
  std::ranges::transform(profile.modules, module_keys.begin(), module_key_of);
  for (const profile::Frame& frame : std::span(profile.frames).subspan(frame_keys_.size())) {
    const bool is_by_name =
        !profile.modules[frame.module].can_be_named_later() && frame.function != no_id && !is_managed(frame.kind);
    // No address of the kernel's leaves the host.
    const uint64_t offset = profile.modules[frame.module].kind == profile::ModuleKind::kernel ? 0 : frame.offset;
    frame_keys_.push_back(
        {module_keys[frame.module], is_by_name ? key_of(profile.functions[frame.function].name) : offset});
  }
  for (const profile::Stack& stack : std::span(profile.stacks).subspan(stack_keys_.size())) {
    const uint64_t outer = extend_key(stack.callers == no_id ? 0 : stack_keys_[stack.callers], method_code_of(stack));
    stack_keys_.push_back(
        extend_key(extend_key(outer, frame_keys_[stack.frame].module), frame_keys_[stack.frame].offset));
  }
}

void WindowMaker::emit_stack(const profile::Profile& profile, profile::StackId stack, StackRow row, Rows& rows) {
  size_t depth = 0;
  for (profile::StackId id = stack; id != no_id; id = profile.stacks[id].callers) ++depth;
  row.modules.reserve(depth);
  row.offsets.reserve(depth);
  row.methods.reserve(depth);
  for (; stack != no_id; stack = profile.stacks[stack].callers) {
    const profile::Frame& frame = profile.frames[profile.stacks[stack].frame];
    auto& [module_key, offset, is_emitted] = frame_keys_[profile.stacks[stack].frame];
    row.modules.push_back(module_key);
    row.offsets.push_back(offset);
    row.methods.push_back(method_code_of(profile.stacks[stack]));
    if (std::exchange(is_emitted, true) || !insert_if_new(extend_key(module_key, offset))) continue;
    const profile::Module& module = profile.modules[frame.module];
    rows.frames.push_back(row_of(frame, profile, module_key, module.can_be_named_later() ? unnamed : final));
    rows.frames.back().offset = offset;
    if (insert_if_new(module_key)) rows.modules.push_back(row_of(module, module_key));
  }
  std::ranges::reverse(row.modules);
  std::ranges::reverse(row.offsets);
  std::ranges::reverse(row.methods);
  rows.stacks.push_back(std::move(row));
}

bool WindowMaker::insert_if_new(uint64_t key) { return std::exchange(emitted_[key % emitted_.size()], key) != key; }

}  // namespace unspool::store
