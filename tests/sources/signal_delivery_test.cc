#include "sources/perf/sample_repair.h"

#include <elf.h>
#include <gtest/gtest.h>

#include <numeric>

namespace unspool::sources {
namespace {

// The kernel has saved the registers in its rt_sigframe, and set the handler's argument, sp, fp and pc.
class SignalDelivery : public testing::Test {
 protected:
  static constexpr size_t first_saved = (128 + 176 + 8) / 8;  // after siginfo, the head of ucontext and fault_address
  static constexpr uint64_t handler = 0x5000;

  SignalDelivery() {
    std::iota(interrupted.begin(), interrupted.end(), 0x9000);
    std::ranges::copy(interrupted, frame.begin() + first_saved);
    user = {.machine = EM_AARCH64, .pc = handler, .known = UINT64_MAX, .registers = interrupted};
    user.stack = {reinterpret_cast<const uint8_t*>(frame.data()), sizeof frame, 0x7000};
    user.registers[0] = 10;
    user.registers[29] = 0x8240;
    user.registers[31] = user.stack.address;
    user.registers[32] = handler;
  }

  std::array<uint64_t, 33> interrupted = {};
  std::array<uint64_t, 128> frame = {};
  target::Snapshot user;
};

TEST_F(SignalDelivery, IsUndoneBeforeTheLinkRegisterIsSet) {
  undo_half_delivered_signal(user);
  EXPECT_EQ(user.registers, interrupted);
  EXPECT_EQ(user.pc, interrupted[32]);
}

TEST_F(SignalDelivery, StandsOnceItIsSet) {
  user.registers[30] = 0x6000;
  undo_half_delivered_signal(user);
  EXPECT_EQ(user.pc, handler);
}

TEST_F(SignalDelivery, IsNotSeenInZeros) {
  frame = {};
  std::fill_n(user.registers.begin(), 31, 0);
  undo_half_delivered_signal(user);
  EXPECT_EQ(user.pc, handler);
}

}  // namespace
}  // namespace unspool::sources
