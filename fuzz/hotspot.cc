// A JVM's memory, which starts with its exported variables; a thread's registers; its stack; and the memory at a later
// time, which is empty once the process has ended.

#include <elf.h>

#include <algorithm>

#include "input.h"
#include "target/runtimes/hotspot/virtual_machine.h"
#include "unwind/arch/x86_64/traits.h"

namespace unspool::fuzz {
namespace {

constexpr uint64_t memory_start = 0x10000;
constexpr uint64_t stack_start = 0x7ffc0000;

void walk(target::Runtime& runtime, const target::Snapshot& snapshot, const Region& memory) {
  const target::Snapshot process = {.stack = memory};
  target::CopiedMemory heap(process);
  target::CopiedMemory stack_words(snapshot);
  const target::AddressSpace space;
  const target::RuntimeSample sample = {space, snapshot, stack_words, heap, /*time_ns=*/UINT64_MAX};
  runtime.prepare(sample);
  const auto& registers = snapshot.registers;
  for (const Method method : {Method::context, Method::dwarf}) {
    target::Stack stack = {
        {{registers[X86_64::pc], registers[X86_64::sp], nullptr, method, false, registers[X86_64::fp]}}};
    if (runtime.owns(registers[X86_64::pc]))
      runtime.unwind(sample, method == Method::context ? registers.data() : nullptr, stack);
    runtime.finish(sample, stack);
    require(!stack.frames.empty() && stack.frames.size() <= target::max_frames, "a stack has frames, but not too many");
    require(std::ranges::is_sorted(stack.frames, {}, &target::StackFrame::sp), "no caller lies below its callee");
    for (const target::StackFrame& frame : stack.frames) {
      require(frame.managed != nullptr || !runtime.owns(frame.address), "each frame in the code cache is described");
      if (frame.managed == nullptr) continue;
      for (const target::ManagedCall& call : frame.managed->calls) touch(call.function);
    }
  }
}

}  // namespace

void fuzz(Input& input) {
  const Region memory = input.next_part(memory_start);
  const Region registers = input.next_part();
  target::Snapshot snapshot = {.stack = input.next_part(stack_start)};
  for (unsigned reg = 0; reg < X86_64::register_count; ++reg)
    registers.read(uint64_t{8} * reg, snapshot.registers[reg]);
  target::hotspot::Exports exports = {};
  for (size_t i = 0; i < exports.size(); ++i) exports[i] = memory_start + 8 * i;
  target::hotspot::VirtualMachine runtime(exports, EM_X86_64);
  walk(runtime, snapshot, memory);
  walk(runtime, snapshot, input.next_part(memory_start));
}

}  // namespace unspool::fuzz
