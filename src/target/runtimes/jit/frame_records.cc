#include "target/runtimes/jit/frame_records.h"

#include "target/direct_call.h"
#include "unwind/arch/architectures.h"
#include "unwind/row_forms.h"

namespace unspool::target::jit {
namespace {

bool sets_frame_pointer(const Region& code, uint64_t address) {
  return code.matches(address, "\x48\x89\xe5") || code.matches(address, "\x48\x8b\xec");
}

// Whether the call before `return_address` goes straight to a function whose table counts from the frame pointer.
bool calls_function_with_record(RemoteCode& code, uint64_t return_address) {
  constexpr uint64_t longest_prologue = 32;
  const std::optional<uint64_t> callee =
      target_of_call_before<X86_64>(code.locate(return_address - 1).instructions, return_address);
  if (!callee) return false;
  Row row;
  for (uint64_t at = *callee; at < *callee + longest_prologue; at += 4) {
    if (code.find_row(at, row).error != TableError::none || (at > *callee + 4 && is_entry_row<X86_64>(row))) break;
    if (row.cfa.is_offset_from(X86_64::fp)) return true;
  }
  return false;
}

}  // namespace

bool find_row_in_prologue(const Region& code, uint64_t address, Row& row) {
  constexpr int longest_lead = 8;
  constexpr char push_fp[] = "\x55";
  if (X86_64::follows_call(code, address + 1)) return false;
  if (sets_frame_pointer(code, address) && code.matches(address - 1, push_fp)) {
    row = frame_record_row<X86_64>;
    row.cfa.base = X86_64::sp;
    return true;
  }
  Instruction instruction;
  for (int count = 0; count < longest_lead && X86_64::decode(code, address, instruction); ++count) {
    if (code.matches(address, push_fp) && sets_frame_pointer(code, address + 1)) {
      row = entry_row<X86_64>;
      return true;
    }
    if (!instruction.falls_through() || (instruction.written() & (1U << X86_64::sp | 1U << X86_64::fp)) != 0) break;
    address += instruction.length;
  }
  return false;
}

void mark_skipped_callers(RemoteCode& code, Stack& stack) {
  const auto is_x86_file = [](const StackFrame& frame) {
    return frame.mapping != nullptr && frame.mapping->module && frame.mapping->module->binary &&
           frame.mapping->module->binary->machine() == EM_X86_64;
  };
  for (size_t i = 1; i < stack.frames.size(); ++i) {
    const StackFrame& caller = stack.frames[i];
    const Mapping* callee = stack.frames[i - 1].mapping;
    if (caller.method == Method::frame_pointer && callee != nullptr && !callee->module && is_x86_file(caller) &&
        calls_function_with_record(code, caller.pc())) {
      stack.frames.insert(stack.frames.begin() + static_cast<ptrdiff_t>(i++), {.method = Method::missing});
    }
  }
}

}  // namespace unspool::target::jit
