#include "sources/bpf/kernel_names.h"

#include <gmock/gmock.h>
#include <unistd.h>

namespace unspool::test {
namespace {

TEST(KernelLookup, AgreesWithKallsyms) {
  const auto list = binary::KernelSymbols::of_running_kernel();
  const uint64_t start = list.address_of("_stext");
  const uint64_t end = list.address_of("_etext");
  if (geteuid() != 0 || start == 0) GTEST_SKIP() << "BPF and the kernel's addresses need root";
  EXPECT_EQ(binary::KernelSymbols::running_address_of("_stext"), start);

  sources::KernelLookup lookup;
  int compared = 0;
  for (uint64_t address = start; address < end; address += 4099) {
    const std::string_view listed = list.find(address);
    const std::string_view name = lookup.find(address).value();
    // The list leaves out the padding before a function, and what lies far from any symbol.
    if (listed.empty() || name.starts_with("__pfx_")) continue;
    ASSERT_EQ(name, listed) << std::hex << address;
    ++compared;
  }
  EXPECT_GT(compared, 1000);
  EXPECT_EQ(lookup.find(4096), "");
}

}  // namespace
}  // namespace unspool::test
