// A process's memory, whose start is taken for gdb's JIT descriptor and for a root of libgcc's.

#include "input.h"
#include "target/runtimes/jit/described_code.h"
#include "target/runtimes/jit/registered_code.h"

namespace unspool::fuzz {

void fuzz(Input& input) {
  constexpr uint64_t start = 0x10000;
  const target::Snapshot process = {.stack = input.whole().moved_to(start)};
  target::CopiedMemory memory(process);
  target::jit::RegistryReader reader(memory);
  reader.read_gdb_list(start);
  reader.read_libgcc_root(start);
  target::jit::DescribedCode code;
  const std::vector<target::jit::Registration> found = reader.take();
  for (const target::jit::Registration& one : found) {
    for (const target::jit::RegisteredName& name : one.names) touch(name.symbol);
    code.add_table({one.eh_frame.data(), one.eh_frame.size(), one.eh_frame_address}, nullptr);
  }
  Row row;
  code.find_row(0x1005, row);
}

}  // namespace unspool::fuzz
