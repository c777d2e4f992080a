// A precise sample has an instruction's address with the registers from after it. Single steps give both states.

#include <gtest/gtest.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <array>

#include "harness/files.h"
#include "harness/process.h"
#include "support/clock.h"
#include "target/kernel_registers.h"
#include "target/live_memory.h"
#include "target/module_store.h"
#include "target/unwinder.h"

namespace unspool::target {
namespace {

Snapshot snapshot_of(pid_t pid, std::vector<uint8_t>& stack) {
  std::array<uint64_t, 64> words = {};
  iovec registers = {words.data(), sizeof words};
  ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &registers);
  Snapshot snapshot = snapshot_of_kernel_registers(words.data());
  snapshot.stack = LiveMemory(pid).read(snapshot.registers[HostArch::sp], stack);
  return snapshot;
}

// A caller that is found by its calls may have several.
std::vector<uint64_t> functions_of(const AddressSpace& space, const Stack& stack) {
  std::vector<uint64_t> functions;
  for (const StackFrame& frame : stack.frames) {
    const FileAddress at = space.file_address(frame.address);
    functions.push_back(at.module != nullptr ? at.binary().function_start(at.address).value_or(0) : 0);
  }
  return functions;
}

TEST(PreciseSample, HasTheStackOfItsInstructionOrIsCut) {
  for (const char* program : {"tiny_gcc", "tiny_fp"}) {
    const test::Process process({test::program_path(program)});
    const pid_t pid = process.pid();
    clockid_t cpu_time = 0;
    ASSERT_EQ(clock_getcpuclockid(pid, &cpu_time), 0);
    while (now_ns(cpu_time) < 10 * millisecond) usleep(1000);
    ASSERT_EQ(ptrace(PTRACE_ATTACH, pid, 0, 0), 0);
    waitpid(pid, nullptr, 0);
    ModuleStore modules;
    AddressSpace space;
    for (const MappingInfo& one : read_mappings(pid)) {
      if (one.executable) space.map({one.start, one.end, one.offset, modules.find(pid, one)});
    }
    Unwinder unwinder;
    std::vector<uint8_t> stack(8192);
    int cut = 0;
    constexpr int steps = 2000;
    for (int step = 0; step < steps; ++step) {
      const Snapshot before = snapshot_of(pid, stack);
      const Stack truth = unwinder.unwind(space, before);
      ptrace(PTRACE_SINGLESTEP, pid, 0, 0);
      waitpid(pid, nullptr, 0);
      Snapshot precise = snapshot_of(pid, stack);
      precise.pc = precise.registers[HostArch::pc] = before.pc;
      precise.has_run_instruction = true;
      const Stack& found = unwinder.unwind(space, precise);
      ASSERT_EQ(found.frames.at(0).address, before.pc);
      cut += found.ending != Ending::complete ? 1 : 0;
      if (found.ending == Ending::complete) {
        ASSERT_EQ(functions_of(space, found), functions_of(space, truth)) << step;
      }
    }
    EXPECT_LE(cut, steps / 100) << program;
    ptrace(PTRACE_DETACH, pid, 0, 0);
  }
}

}  // namespace
}  // namespace unspool::target
