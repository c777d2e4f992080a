#include "target/runtimes/hotspot/virtual_machine.h"

#include <elf.h>

#include <algorithm>

#include "support/clock.h"
#include "target/runtimes/hotspot/java_walk.h"
#include "target/runtimes/hotspot/reading.h"

namespace unspool::target::hotspot {

VirtualMachine::VirtualMachine(const Exports& exports, uint16_t machine) : exports_(exports) {
  if (machine != EM_X86_64) why_unsupported_ = "HotSpot is supported only on x86-64";
}

void VirtualMachine::prepare(const RuntimeSample& sample) {
  if (!why_unsupported_.empty() || sample.time_ns < batch_ns_) return;
  batch_ns_ = now_ns();
  if (!program_) attach(sample.heap);
  if (program_) program_->start_batch(sample.heap, batch_ns_);
}

// The tables are read again after the start, since they may have been half filled before.
void VirtualMachine::attach(Memory& memory) {
  if (started_flag_.value_or(0) == 0) started_flag_ = VmStructs(exports_, memory).find(call_stub_return_name);
  if (!started_flag_ || field(memory, *started_flag_) == 0) return;
  const std::variant<Layout, std::string> layout = read_layout(VmStructs(exports_, memory), memory);
  if (const auto* reason = std::get_if<std::string>(&layout)) {
    why_unsupported_ = *reason;
    return;
  }
  own_code = program_.emplace(std::get<Layout>(layout), memory, frames_).code().ranges();
  if (own_code.empty()) program_.reset();
}

std::optional<Frame> VirtualMachine::unwind(const RuntimeSample& sample, const uint64_t* registers, Stack& stack) {
  return program_ ? walk_java_frames(*program_, sample, registers, stack) : std::nullopt;
}

void VirtualMachine::finish(const RuntimeSample& /*sample*/, Stack& stack) {
  if (program_) {
    replace_walked_frames(stack);
  } else {
    mark_generated_code(stack);
  }
}

// The native walker cannot follow Java's frames, so those that it has given may have gaps.
void VirtualMachine::replace_walked_frames(Stack& stack) {
  const ManagedFrame* unread = nullptr;
  for (StackFrame& frame : stack.frames) {
    if (frame.managed != nullptr || !owns(frame.address)) continue;
    if (unread == nullptr)
      unread = frames_.unread("the stack was unwound inside the process, without the JVM's tables");
    frame.managed = unread;
  }
  if (unread == nullptr) return;
  const auto repeated = std::ranges::unique(stack.frames, [&](const StackFrame& one, const StackFrame& next) {
    return one.managed == unread && next.managed == unread;
  });
  stack.frames.erase(repeated.begin(), repeated.end());
}

// The frames themselves stay, since a perf map may name them.
void VirtualMachine::mark_generated_code(Stack& stack) {
  const auto last = std::find_if(stack.frames.rbegin(), stack.frames.rend(), [](const StackFrame& frame) {
    return frame.managed == nullptr && frame.mapping != nullptr && !frame.mapping->module;
  });
  if (last == stack.frames.rend()) return;
  StackFrame mark = *last;
  mark.method = Method::runtime;
  mark.managed = frames_.unread(!why_unsupported_.empty()
                                    ? why_unsupported_
                                    : "the JVM's memory could not be read: it had ended, or access was refused");
  stack.frames.insert(last.base(), mark);
}

}  // namespace unspool::target::hotspot
