#include "target/runtimes/hotspot/reading.h"

#include <elf.h>
#include <gmock/gmock.h>

#include <cstring>

#include "target/runtimes/hotspot/virtual_machine.h"

namespace unspool::target::hotspot {
namespace {

std::optional<uint32_t> unsigned5(const std::vector<uint8_t>& bytes, unsigned version) {
  Cursor cursor(region_of(bytes));
  const uint32_t value = read_unsigned5(cursor, version);
  return cursor.ok() && cursor.at_end() ? std::optional(value) : std::nullopt;
}

TEST(Unsigned5, HasNoZeroBytesFromJdk20On) {
  EXPECT_EQ(unsigned5({191}, 17), 191);
  EXPECT_EQ(unsigned5({200, 2}, 17), 200 + 2 * 64);
  EXPECT_EQ(unsigned5({191}, 21), 190);
  EXPECT_EQ(unsigned5({200, 2}, 21), 199 + 64);
  EXPECT_EQ(unsigned5({0}, 21), std::nullopt);
  EXPECT_EQ(unsigned5({200}, 17), std::nullopt);
}

TEST(ClassName, LosesTheAddressOfAHiddenClass) {
  EXPECT_EQ(external_class_name("com/shop/Shop$$Lambda$1+0x0000000800c00a00"), "com.shop.Shop$$Lambda$1");
  EXPECT_EQ(external_class_name("com/shop/Face"), "com.shop.Face");
  EXPECT_EQ(external_class_name("face"), "face");
}

// The tables of a started virtual machine that describes only its version.
struct BareTables {
  static constexpr uint64_t start = 0x10000;

  uint64_t variables[export_names.size()] = {start + offsetof(BareTables, entries), 32, 0, 8, 16, 24, 24};
  uint64_t entries[3][4] = {
      {name(0), name(1), 1, start + offsetof(BareTables, version)},
      {name(2), name(3), 1, start + offsetof(BareTables, version)},
  };
  uint64_t version = 0;
  char names[4][32] = {"Abstract_VM_Version", "_vm_major_version", "StubRoutines", "_call_stub_return_address"};

  static uint64_t name(uint64_t index) { return start + offsetof(BareTables, names) + 32 * index; }
};

// The reason that it gives in a stack of one generated frame, which has to stay.
std::string why_unread(uint64_t version, uint16_t machine) {
  const BareTables tables = {.version = version};
  const Snapshot snapshot = {.stack = {reinterpret_cast<const uint8_t*>(&tables), sizeof tables, BareTables::start}};
  CopiedMemory memory(snapshot);
  Exports exports = {};
  for (size_t i = 0; i < exports.size(); ++i) exports[i] = BareTables::start + 8 * i;
  VirtualMachine machine_under_test(exports, machine);
  const AddressSpace space;
  const Mapping generated = {0x20000, 0x30000};
  Stack stack = {{{.address = 0x20010, .mapping = &generated}}};
  const RuntimeSample sample = {space, snapshot, memory, memory};
  machine_under_test.prepare(sample);
  machine_under_test.finish(sample, stack);
  EXPECT_FALSE(machine_under_test.owns(0x20010));
  EXPECT_EQ(stack.frames.at(0).managed, nullptr);
  return stack.frames.at(1).managed->note;
}

TEST(UnsupportedHotSpot, KeepsItsNativeFramesAndSaysWhy) {
  EXPECT_THAT(why_unread(26, EM_X86_64), testing::HasSubstr("this is HotSpot 26"));
  EXPECT_THAT(why_unread(21, EM_X86_64), testing::HasSubstr("does not describe CodeCache::_heaps"));
  EXPECT_THAT(why_unread(21, EM_AARCH64), testing::HasSubstr("only on x86-64"));
}

}  // namespace
}  // namespace unspool::target::hotspot
