// Files that repeat one thing so often that a careless reader would take hours.

#include <gmock/gmock.h>

#include "binary/binary.h"
#include "harness/bytes.h"
#include "support/failure.h"

namespace unspool::test {
namespace {

using binary::Binary;

constexpr uint64_t file_size = 16 << 20;

// All of it is code, at its own offset.
class MadeUpFile : public testing::Test {
 protected:
  template <class T>
  void put(uint64_t offset, const T& value) {
    std::memcpy(&bytes_[offset], &value, sizeof value);
  }

  Binary open() {
    put(0, header_);
    put(header_.e_phoff, Elf64_Phdr{.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = file_size});
    return {std::make_unique<FileBytes>(bytes_), "made-up"};
  }

  Elf64_Ehdr header_ = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                        .e_type = ET_DYN,
                        .e_machine = EM_X86_64,
                        .e_phoff = sizeof(Elf64_Ehdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = 1,
                        .e_shentsize = sizeof(Elf64_Shdr)};
  Bytes bytes_ = Bytes(file_size);
};

TEST_F(MadeUpFile, HasItsTableFoundAfterAMillionFalseStarts) {
  const Bytes false_start = hex("ffffff7f 00000000 017a0000");
  const Bytes table = hex("10000000 00000000 017a5200 01781001 030c0708") +  // a CIE for 4-byte addresses
                      hex("10000000 18000000 00010000 10000000 00000000");   // 0x100 to 0x110
  auto next = bytes_.begin() + 0x200;
  for (int i = 0; i < 1'000'000; ++i) next = std::ranges::copy(false_start, next).out;
  std::ranges::copy(table, next);
  EXPECT_EQ(open().function_start(0x108), 0x100);
}

TEST(Cie, IsRefusedWithAnEndlessAugmentation) {
  const auto parse = [](uint64_t letters) {
    const Bytes body = hex("00000000 017a") + Bytes(letters, 'G') + hex("00 017810 00");
    const Bytes table = little_endian(body.size(), 4) + body + hex("15000000") + little_endian(body.size() + 8, 4) +
                        little_endian(0x100, 8) + little_endian(0x10, 8) + hex("00");
    Fde fde;
    return FrameSection{region_of(table)}.parse_fde(body.size() + 4, fde);
  };
  EXPECT_EQ(parse(20), TableError::none);
  EXPECT_EQ(parse(100'000), TableError::bad_cie);
}

TEST_F(MadeUpFile, HasNoSectionsIfManyOverlap) {
  header_.e_shoff = 0x200;
  for (uint64_t i = 1; i < 1000; ++i) {
    put(header_.e_shoff + i * sizeof(Elf64_Shdr), Elf64_Shdr{.sh_type = SHT_RELA, .sh_size = file_size});
  }
  header_.e_shnum = 4;
  EXPECT_EQ(open().sections().size(), 4);
  header_.e_shnum = 1000;
  EXPECT_EQ(open().sections().size(), 0);
}

TEST_F(MadeUpFile, IsRefusedWithThousandsOfSegments) {
  header_.e_phnum = 60000;
  EXPECT_THAT([&] { open(); }, testing::ThrowsMessage<Failure>(testing::HasSubstr("60000 segments")));
}

}  // namespace
}  // namespace unspool::test
