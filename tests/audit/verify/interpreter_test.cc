// The interpreter against the processor: random instructions, run on both from the same random state.

#include "unwind/arch/x86_64/interpreter.h"

#include <Zydis/Zydis.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <csignal>
#include <random>
#include <set>

#include "binary/disassembly.h"

namespace unspool::x86_64 {
namespace {

using Live = user_regs_struct;

constexpr uint64_t arithmetic_flags = 0x8d5;
constexpr std::array fields = {&Live::rax, &Live::rdx, &Live::rcx, &Live::rbx, &Live::rsi, &Live::rdi,
                               &Live::rbp, &Live::rsp, &Live::r8,  &Live::r9,  &Live::r10, &Live::r11,
                               &Live::r12, &Live::r13, &Live::r14, &Live::r15, &Live::rip};

// Shared with the child.
struct Arena {
  std::array<uint8_t, 16> code;
  std::array<uint8_t, 1024> data;
};

class CopiedData final : public InterpretedMemory {
 public:
  explicit CopiedData(const Arena& arena) : bytes(arena.data), start_(reinterpret_cast<uint64_t>(&arena.data)) {}

  bool load(uint64_t address, unsigned size, uint64_t& value) override {
    value = 0;
    return holds(address, size) && std::memcpy(&value, &bytes[address - start_], size) != nullptr;
  }

  bool store(uint64_t address, unsigned size, uint64_t value) override {
    return holds(address, size) && std::memcpy(&bytes[address - start_], &value, size) != nullptr;
  }

  decltype(Arena::data) bytes;

 private:
  bool holds(uint64_t address, unsigned size) const { return address - start_ <= bytes.size() - size; }

  uint64_t start_;
};

class Interpreter : public testing::Test {
 protected:
  void SetUp() override {
    void* memory = mmap(nullptr, sizeof(Arena), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(memory, MAP_FAILED);
    arena_ = static_cast<Arena*>(memory);
    child_ = fork();
    ASSERT_GE(child_, 0);
    if (child_ == 0) _exit(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0 ? raise(SIGSTOP) : 1);
    ASSERT_EQ(wait_for_signal(), SIGSTOP);
    ptrace(PTRACE_SETOPTIONS, child_, nullptr, long{PTRACE_O_EXITKILL});
    ptrace(PTRACE_GETREGS, child_, nullptr, &live_);
    for (uint8_t& byte : arena_->data) byte = static_cast<uint8_t>(random_());
  }

  void TearDown() override {
    if (child_ > 0 && kill(child_, SIGKILL) == 0) wait_for_signal();
  }

  int wait_for_signal() const {
    int status = 0;
    return waitpid(child_, &status, 0) == child_ && WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
  }

  Region random_code() {
    constexpr std::array<uint8_t, 9> prefixes = {0x66, 0x66, 0x66, 0x2e, 0x3e, 0x64, 0x67, 0xf0, 0xf3};
    for (uint8_t& byte : arena_->code) byte = static_cast<uint8_t>(random_());
    uint8_t* next = arena_->code.data();
    if (random_() % 4 == 0) *next++ = prefixes.at(random_() % prefixes.size());
    if (random_() % 2 == 0) *next++ = 0x40 + random_() % 16;
    if (random_() % 4 == 0) *next = 0x0f;
    return {arena_->code.data(), arena_->code.size(), reinterpret_cast<uint64_t>(&arena_->code)};
  }

  // Addresses, small numbers, and those at which carries and overflows begin.
  uint64_t random_value() {
    switch (random_() % 5) {
      case 0: return random_();
      case 1: return random_() % 5;
      case 2: return (uint64_t{1} << ((8 << random_() % 4) - 1) << random_() % 2) - random_() % 2;
      default: return reinterpret_cast<uint64_t>(&arena_->data[256 + random_() % 512]);
    }
  }

  Processor step(const Processor& from) {
    for (size_t i = 0; i < fields.size(); ++i) live_.*fields[i] = from.registers[i];
    live_.eflags = from.flags;
    live_.orig_rax = UINT64_MAX;
    ptrace(PTRACE_SETREGS, child_, nullptr, &live_);
    ptrace(PTRACE_SINGLESTEP, child_, nullptr, nullptr);
    EXPECT_EQ(wait_for_signal(), SIGTRAP);
    ptrace(PTRACE_GETREGS, child_, nullptr, &live_);
    Processor after = {.flags = live_.eflags};
    for (size_t i = 0; i < fields.size(); ++i) after.registers[i] = live_.*fields[i];
    return after;
  }

  Arena* arena_ = nullptr;
  pid_t child_ = 0;
  Live live_ = {};
  std::mt19937_64 random_;
};

TEST_F(Interpreter, DoesWhatTheProcessorDoes) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::set<ZydisMnemonic> seen;
  for (int compared = 0; compared < 100'000 && !HasFailure();) {
    const Region code = random_code();
    Processor before = {.flags = (random_() & arithmetic_flags) | 0x202};
    for (uint64_t& value : before.registers) value = random_value();
    before.registers[X86_64::rip] = code.address;
    Processor interpreted = before;
    CopiedData data(*arena_);
    if (!interpret(code, interpreted, data)) {
      ASSERT_TRUE(interpreted.registers == before.registers && interpreted.flags == before.flags &&
                  data.bytes == arena_->data);
      continue;
    }
    ++compared;
    SCOPED_TRACE(binary::disassemble(X86_64::elf_machine, code, code.address).text);
    ZydisDecodedInstruction instruction;
    ASSERT_TRUE(ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data, code.size, &instruction)));
    seen.insert(instruction.mnemonic);
    const Processor real = step(before);
    const uint64_t defined =
        arithmetic_flags & ~(instruction.cpu_flags != nullptr ? instruction.cpu_flags->undefined : 0);
    EXPECT_EQ(interpreted.registers, real.registers);
    EXPECT_EQ(interpreted.flags & defined, real.flags & defined);
    EXPECT_TRUE(data.bytes == arena_->data);
  }
  EXPECT_GE(seen.size(), 80);
}

}  // namespace
}  // namespace unspool::x86_64
