#include "target/runtimes/go/stack_switches.h"

#include <algorithm>
#include <utility>

#include "unwind/arch/architectures.h"

namespace unspool::target::go {
namespace {

constexpr uint64_t word_size = sizeof(uint64_t);
constexpr uint64_t scratch_size = 64;  // that a function takes below an aligned sp, to call C

std::string_view name_of(const StackFrame& frame) {
  const std::optional<Code> code = Code::at(frame.mapping, frame.address);
  return code ? code->function.name : "";
}

}  // namespace

bool ends_in_scheduler(std::span<const StackFrame> frames) {
  const std::string_view name = name_of(frames.back());
  if (name == "runtime.morestack") return std::ranges::count(frames, "runtime.schedule", name_of) > 0;
  return name == "runtime.mcall" || name == "gogo" || name == "runtime.clone";
}

void StackSwitches::adopt(const GoThread& thread) {
  thread_ = thread;
  goroutine_sp_ = thread.saved_sp;
  system_sp_ = thread.system_sp;
}

std::optional<Frame> StackSwitches::find_caller(Stack& stack) {
  const StackFrame last = stack.frames.back();
  const std::optional<Code> code = Code::at(last.mapping, last.address);
  const std::optional<binary::go::FrameLayout> layout =
      code ? code->layout(last.pc(), last.is_interrupted()) : std::nullopt;
  if (!layout) return std::nullopt;
  const Callee callee = {*code, last, *layout};
  const binary::go::Role role = role_of(code->function);
  if (role == binary::go::Role::interrupts) return interrupted_caller(callee);
  if (role != binary::go::Role::switches_stack) return std::nullopt;

  if (std::optional<Frame> caller = returning_caller_if_at(callee, last.sp)) return caller;
  const std::string_view name = code->function.name;
  if (ends_in_scheduler(stack.frames)) {
    stack.ending = Ending::complete;
    return std::nullopt;
  }
  if (thread_.m == 0) find_thread(callee);
  if (name == "runtime.cgocallback") return caller_of_callback(callee, stack);
  if (name == "runtime.morestack") return growing_function(callee, stack);
  return caller_on_other_stack(callee);
}

// For a walk that can read more than stacks. A call to C keeps its goroutine's g in the frame.
void StackSwitches::find_thread(const Callee& callee) {
  GoThread thread = {};
  bool is_found = false;
  visit_architecture(snapshot_.machine, [&]<class Arch>(Arch) {
    const uint64_t g = snapshot_.registers_as<Arch>().get_or_zero(Arch::go_g_register);
    is_found = read_go_thread(read_target, &memory_, g, &thread) != 0;
  });
  const bool keeps_g = callee.code.function.name == "runtime.asmcgocall";
  for (uint64_t offset = 0; keeps_g && !is_found && offset < scratch_size; offset += word_size) {
    const uint64_t g = memory_.read_value<uint64_t>(callee.frame.sp + offset).value_or(0);
    is_found = read_go_thread(read_target, &memory_, g, &thread) != 0 && thread.goroutine == g &&
               thread.system_sp - callee.frame.sp <= 2 * scratch_size;
  }
  if (is_found) adopt(thread);
}

std::optional<Frame> StackSwitches::caller_if_at(const Callee& callee, uint64_t sp) const {
  const uint64_t top = sp + callee.layout.size;
  const uint64_t return_slot = has_link_register() ? sp : top;
  uint64_t pc = memory_.read_value<uint64_t>(return_slot).value_or(0);
  if (has_link_register() && callee.layout.size == 0) {
    pc = 0;
    visit_architecture(snapshot_.machine, [&]<class Arch>(Arch) {
      if (callee.frame.method == Method::context) pc = snapshot_.registers_as<Arch>().get_or_zero(Arch::return_column);
    });
  }
  if (pc == 0) return std::nullopt;
  const uint64_t fp =
      callee.layout.has_saved_fp ? memory_.read_value<uint64_t>(return_slot - word_size).value_or(0) : callee.frame.fp;
  return Frame{pc, has_link_register() ? top : top + word_size, fp, Method::runtime};
}

std::optional<Frame> StackSwitches::returning_caller_if_at(const Callee& callee, uint64_t sp) const {
  const std::optional<Frame> caller = caller_if_at(callee, sp);
  return caller && callee.code.returns_to(caller->pc) ? caller : std::nullopt;
}

// With a link register, the handler has first pushed that. A function without a frame still needs it, and is cut.
std::optional<Frame> StackSwitches::interrupted_caller(const Callee& callee) const {
  std::optional<Frame> caller = caller_if_at(callee, callee.frame.sp);
  if (!caller || !callee.code.instructions().contains(caller->pc)) return std::nullopt;
  if (has_link_register()) caller->sp += snapshot_.machine == EM_AARCH64 ? 2 * word_size : word_size;
  caller->method = Method::signal_frame;
  caller->interrupted = true;
  return caller;
}

// The function has a frame on each stack. That on the goroutine's lies where the goroutine had left it to call C. That
// on the system stack starts with the place of the one before.
std::optional<Frame> StackSwitches::caller_of_callback(const Callee& callee, Stack& stack) {
  const std::optional<Frame> below = caller_if_at(callee, callee.frame.sp);
  if (!below) return std::nullopt;
  goroutine_sp_ = below->sp;
  if (const std::optional<Frame> caller = returning_caller_if_at(callee, system_sp_)) {
    system_sp_ = memory_.read_value<uint64_t>(system_sp_).value_or(0);
    return caller;
  }

  // The system stack was not copied, but the goroutine's callers follow that of asmcgocall, which has one word or none.
  const uint64_t sp = std::exchange(goroutine_sp_, 0);
  for (const uint64_t return_slot : {sp, sp + word_size}) {
    const uint64_t pc = memory_.read_value<uint64_t>(return_slot).value_or(0);
    const std::optional<Code> called = callee.code.callee_before(pc);
    if (has_link_register() || !called || called->function.name != "runtime.asmcgocall") continue;
    stack.frames.push_back({.method = Method::missing});
    return Frame{pc, return_slot + word_size, 0, Method::runtime};
  }
  return std::nullopt;
}

std::optional<Frame> StackSwitches::caller_on_other_stack(const Callee& callee) {
  // It may only have aligned sp, and kept the old one in its frame.
  const uint64_t sp = callee.frame.sp;
  for (uint64_t offset = 0; offset < scratch_size; offset += word_size) {
    const uint64_t old_sp = memory_.read_value<uint64_t>(sp + offset).value_or(0);
    const std::optional<Frame> caller =
        old_sp - sp <= 2 * scratch_size ? returning_caller_if_at(callee, old_sp) : std::nullopt;
    if (caller) return caller;
  }
  // Only these save the goroutine's sp. That follows a stack that has moved since, which fp does not.
  const std::string_view name = callee.code.function.name;
  if (name == "runtime.systemstack" || name == "runtime.asmcgocall") {
    if (std::optional<Frame> caller = returning_caller_if_at(callee, std::exchange(goroutine_sp_, 0))) return caller;
  }
  if (!callee.layout.has_record) return std::nullopt;
  return returning_caller_if_at(callee, callee.frame.fp + word_size - (has_link_register() ? 0 : callee.layout.size));
}

// The function whose prologue has found its stack too small. The return address is not copied to the new stack.
std::optional<Frame> StackSwitches::growing_function(const Callee& callee, Stack& stack) {
  if (thread_.m != 0 && thread_.goroutine == 0) {
    stack.ending = Ending::complete;
    return std::nullopt;
  }
  if (goroutine_sp_ == 0 || !callee.code.returns_to(thread_.saved_pc)) return std::nullopt;
  return Frame{thread_.saved_pc, std::exchange(goroutine_sp_, 0), 0, Method::runtime};
}

}  // namespace unspool::target::go
