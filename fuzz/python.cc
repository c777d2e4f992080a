// A process's memory, whose start is taken for CPython's list of interpreters and for a sample's copied objects.

#include "input.h"
#include "target/runtimes/python/interpreter.h"
#include "target/runtimes/python/layouts.h"

namespace unspool::fuzz {

void fuzz(Input& input) {
  constexpr uint64_t start = 0x10000;
  constexpr uint64_t eval = 0x1000;
  const Region choices = input.next_part();
  const auto choice = [&](uint64_t index) { return choices.contains(index) ? choices.data[index] : uint8_t{0}; };
  const target::Snapshot process = {.stack = input.next_part(start)};
  const unsigned minor = target::python::oldest_minor + choice(0) % 7;
  std::optional<PythonLayout> layout = target::python::find_layout(minor, input.next_part(start));
  if (!layout) return;
  layout->interpreters = start;

  target::CopiedMemory memory(process);
  target::Snapshot snapshot;
  if (choice(1) % 2 == 1) {
    snapshot.tick = {tick_of_python, choice(2) % 2 == 1};
    const Region frames = input.next_part();
    for (CopiedFrame frame = {}; frames.read(snapshot.tick.frames.size() * sizeof frame, frame);)
      snapshot.tick.frames.push_back(frame);
    snapshot.tick.objects.assign(python_object_count, process.stack);
  }
  target::Stack stack = {.ending = choice(3) % 2 == 0 ? Ending::complete : Ending::stack_unreadable};
  for (uint64_t i = 0; i < 8; ++i)
    stack.frames.push_back({.address = (choice(4) >> i & 1) != 0 ? eval : 1, .sp = start + i * choice(5) * 8});
  const auto others = std::ranges::count(stack.frames, 1, &target::StackFrame::address);

  target::python::Interpreter interpreter({{AddressRange{eval, 1}}, layout});
  interpreter.finish({target::AddressSpace(), snapshot, memory, memory, 0, true}, stack);
  const auto kept = std::ranges::count_if(
      stack.frames, [](const target::StackFrame& frame) { return frame.managed == nullptr && frame.address == 1; });
  require(kept == others || stack.ending == Ending::depth_limit, "native frames but the eval function's stay");
  for (const target::StackFrame& frame : stack.frames) {
    if (frame.managed != nullptr && !frame.managed->calls.empty()) touch(frame.managed->calls[0].function);
  }
}

}  // namespace unspool::fuzz
