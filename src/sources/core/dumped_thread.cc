#include "sources/core/dumped_thread.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>

#include "sources/system_calls.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources::core {
namespace {

// The calls that threads wait in, for cores of another architecture than ours.
struct KnownCall {
  const char* name;
  int x86_64;
  int generic;  // of AArch64 and RISC-V; -1 if they lack it
};

constexpr auto known_calls = std::to_array<KnownCall>({
    {"read", 0, 63},
    {"write", 1, 64},
    {"poll", 7, -1},
    {"ioctl", 16, 29},
    {"pread64", 17, 67},
    {"pwrite64", 18, 68},
    {"readv", 19, 65},
    {"writev", 20, 66},
    {"select", 23, -1},
    {"pause", 34, -1},
    {"nanosleep", 35, 101},
    {"connect", 42, 203},
    {"accept", 43, 202},
    {"sendto", 44, 206},
    {"recvfrom", 45, 207},
    {"sendmsg", 46, 211},
    {"recvmsg", 47, 212},
    {"wait4", 61, 260},
    {"kill", 62, 129},
    {"fcntl", 72, 25},
    {"flock", 73, 32},
    {"fsync", 74, 82},
    {"rt_sigtimedwait", 128, 137},
    {"rt_sigsuspend", 130, 133},
    {"futex", 202, 98},
    {"restart_syscall", 219, 128},
    {"clock_nanosleep", 230, 115},
    {"epoll_wait", 232, -1},
    {"tgkill", 234, 131},
    {"waitid", 247, 95},
    {"openat", 257, 56},
    {"pselect6", 270, 72},
    {"ppoll", 271, 73},
    {"epoll_pwait", 281, 22},
    {"accept4", 288, 242},
    {"io_uring_enter", 426, 426},
    {"epoll_pwait2", 441, 441},
});

const char* name_of_call(uint16_t machine, int64_t number) {
  if (machine == HostArch::elf_machine) return name_of_system_call(number);
  for (const KnownCall& call : known_calls) {
    if ((machine == EM_X86_64 ? call.x86_64 : call.generic) == number) return call.name;
  }
  return nullptr;
}

// EINTR, or one of the kernel's own codes from ERESTARTSYS to ERESTART_RESTARTBLOCK.
bool is_interruption(uint64_t result) { return -result == EINTR || (-result >= 512 && -result <= 516); }

// `futex` has its arguments, whichever call it is.
std::optional<DumpedCall> make_call(uint16_t machine, uint64_t number, bool is_waiting,
                                    std::optional<FutexCall> futex) {
  if (number > INT32_MAX) return std::nullopt;
  const auto known = static_cast<int64_t>(number);
  DumpedCall call = {name_of_call(machine, known), known, is_waiting};
  if (is_waiting && call.name != nullptr && std::string_view(call.name) == "futex") call.futex = futex;
  return call;
}

}  // namespace

target::Snapshot snapshot_of(const CoreFile& core, const DumpedThread& thread) {
  target::Snapshot snapshot;
  visit_architecture(core.machine, [&]<class Arch>(Arch) {
    for (unsigned number = 0; number < Arch::register_count; ++number)
      snapshot.registers[number] = thread.words[Arch::kernel_register_indices[number]];
    snapshot.known = (uint64_t{1} << Arch::register_count) - 1;
    snapshot.pc = snapshot.registers[Arch::pc];
    snapshot.machine = Arch::machine_of_kernel_registers(thread.words.data());
  });
  snapshot.vector_length = thread.vector_length;
  return snapshot;
}

std::optional<DumpedCall> system_call_of(const CoreFile& core, const DumpedThread& thread, target::Memory& memory) {
  const auto& words = thread.words;
  if (core.machine == EM_X86_64) {
    enum : uint8_t { r10 = 7, rax = 10, rdx = 12, rsi = 13, rdi = 14, orig_rax = 15 };
    return make_call(core.machine, words[orig_rax], is_interruption(words[rax]),
                     FutexCall{words[rdi], words[rsi], words[rdx], words[r10]});
  }
  // Before a signal, the kernel sets a call that it can restart back to its instruction and its first argument.
  const bool is_arm = core.machine == EM_AARCH64;
  const uint32_t instruction = is_arm ? 0xd4000001 : 0x73;  // svc 0, ecall
  const uint64_t pc = words[is_arm ? 32 : 0];
  const uint64_t number = words[is_arm ? 8 : 17];
  const uint64_t* arguments = &words[is_arm ? 0 : 10];
  if (memory.read_value<uint32_t>(pc) == instruction)
    return make_call(core.machine, number, true, FutexCall{arguments[0], arguments[1], arguments[2], arguments[3]});
  if (memory.read_value<uint32_t>(pc - sizeof instruction) != instruction || !is_interruption(arguments[0]))
    return std::nullopt;
  return make_call(core.machine, number, true, std::nullopt);
}

// glibc keeps the id in its struct pthread. On x86-64 that starts at the thread pointer. Elsewhere it ends there, and
// its size varies, so the debugger's id can only be confirmed.
uint32_t own_id_of(const CoreFile& core, const DumpedThread& thread, target::Memory& memory) {
  if (!core.is_from_debugger) return thread.tid;
  const uint64_t pointer = thread.thread_pointer;
  if (core.machine == EM_X86_64) {
    constexpr uint64_t self = 0x10;
    constexpr uint64_t tid = 0x2d0;
    if (memory.read_value<uint64_t>(pointer + self) != pointer) return 0;
    return memory.read_value<uint32_t>(pointer + tid).value_or(0);
  }
  std::array<uint32_t, 512> below = {};
  memory.read(pointer - sizeof below, {reinterpret_cast<uint8_t*>(below.data()), sizeof below});
  return std::ranges::count(below, thread.tid) > 0 ? thread.tid : 0;
}

}  // namespace unspool::sources::core
