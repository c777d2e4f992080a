// A thread in V8. The parts are: a Start, the builtins' table, their code, the sizes of bytecodes, the tick's pairs,
// the stack, and the heap at two times. The heap is also the anonymous code.

#include <algorithm>
#include <array>

#include "input.h"
#include "target/runtimes/v8/engine.h"

namespace unspool::fuzz {
namespace {

struct Start {
  uint64_t layout;
  uint64_t pc;
  uint64_t fp;
  uint64_t registers;  // the value of them all
};

constexpr uint64_t builtins_address = 0x10000;
constexpr uint64_t heap_address = 0x100000;
constexpr uint64_t stack_address = 0x7f0000;

void check(const target::Stack& stack) {
  require(stack.frames.size() <= target::max_frames, "a stack is bounded");
  for (const target::StackFrame& frame : stack.frames) {
    if (frame.managed == nullptr) continue;
    const bool is_unread = frame.managed->kind == target::ManagedFrame::Kind::unread;
    require(is_unread ? !frame.managed->note.empty() : !frame.managed->calls.empty(), "a frame has a name or a reason");
    for (const target::ManagedCall& call : frame.managed->calls) touch(call.function);
  }
}

}  // namespace

void fuzz(Input& input) {
  namespace v8 = target::v8;
  Start start = {};
  input.next_part().read(0, start);
  v8::Build build;
  build.layout = &v8::layouts.at(start.layout % v8::layouts.size());
  build.blob.table = input.next_part();
  build.blob.code = input.next_part(builtins_address);
  const Region sizes = input.next_part();
  build.blob.bytecode_sizes = {sizes.data, sizes.size};
  build.builtins = v8::Builtins(build.blob, *build.layout);
  if (build.builtins.empty()) return;

  target::Snapshot snapshot = {.tick = {tick_of_v8}};
  const Region pairs = input.next_part();
  for (CopiedFrame frame = {}; pairs.read(snapshot.tick.frames.size() * sizeof frame, frame);)
    snapshot.tick.frames.push_back(frame);
  snapshot.stack = input.next_part(stack_address);
  target::CopiedMemory stack_memory(snapshot);
  target::AddressSpace space;
  space.map({builtins_address, build.blob.code.end()});
  space.map({heap_address, 2 * heap_address});
  std::array<uint64_t, 17> registers;
  registers.fill(start.registers);

  v8::Engine engine(build, 0);
  for (const uint64_t time_ns : {uint64_t{1}, UINT64_MAX / 2}) {
    const target::Snapshot process = {.stack = input.next_part(heap_address), .more_stack = {build.blob.code}};
    target::CopiedMemory heap(process);
    const target::RuntimeSample sample = {space, snapshot, stack_memory, heap, time_ns};
    target::Stack stack = {{{start.pc, stack_address, space.find(start.pc), Method::context, false, start.fp}}};
    engine.prepare(sample);
    if (engine.owns(start.pc)) engine.unwind(sample, registers.data(), stack);
    engine.finish(sample, stack);
    check(stack);
  }
}

}  // namespace unspool::fuzz
