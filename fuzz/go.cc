// A Go binary; a pc, an fp and a GoThread; and a stack. The tables are read, and the stack is walked.

#include <algorithm>

#include "input.h"
#include "target/unwinder.h"
#include "unwind/arch/architectures.h"
#include "unwind/bytes/cursor.h"

namespace unspool::fuzz {
namespace {

void read_table(binary::Binary& binary) {
  const binary::go::Pclntab* table = binary.go_table();
  for (uint32_t index = 0; table != nullptr && index < std::min(table->function_count(), 16U); ++index) {
    const std::optional<binary::go::Function> function = table->function(index);
    if (!function) continue;
    touch(function->name);
    for (const binary::go::SourceFrame& frame : table->source_frames(*function, function->start + 5)) {
      touch(frame.function);
      touch(frame.file);
    }
    Row row;
    binary.find_row(function->start + 1, row);
  }
}

}  // namespace

void fuzz(Input& input) {
  constexpr uint64_t stack_address = 0x7ffc0000;
  const Region file = input.next_part();
  const auto binary = std::make_shared<binary::Binary>(
      std::make_shared<FileBytes>(std::vector(file.data, file.data + file.size)), "input");
  binary->why_tables_are_ignored();
  read_table(*binary);

  target::AddressSpace space;
  space.map({0, file.size, 0, target::ModuleFactory().make("input", "", binary)});
  Cursor state(input.next_part());
  target::Snapshot snapshot = {binary->machine(), state.u64(), UINT64_MAX};
  const uint64_t fp = state.u64();
  visit_architecture(snapshot.machine, [&]<class Arch>(Arch) {
    snapshot.registers[Arch::pc] = snapshot.pc;
    snapshot.registers[Arch::sp] = stack_address;
    snapshot.registers[Arch::fp] = fp;
  });
  snapshot.go = state.read<GoThread>();
  snapshot.stack = input.next_part(stack_address);
  target::Stack chain = {{{snapshot.pc}}};
  for (Cursor words(snapshot.stack); words.remaining() >= 16; words.skip(8)) chain.frames.push_back({words.u64()});

  target::Unwinder unwinder;
  require(!unwinder.unwind(space, snapshot, chain).frames.empty(), "a walk has its first frame");
  snapshot.stack = {};
  unwinder.follow_chain(space, snapshot, target::StackSource::frame_pointers, chain);
}

}  // namespace unspool::fuzz
