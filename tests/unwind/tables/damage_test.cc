// Copies of libc with a part missing or damaged, against the sound original.

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "binary/binary.h"
#include "binary/symbol_table.h"
#include "harness/bytes.h"
#include "harness/files.h"
#include "harness/system_binaries.h"
#include "unwind/tables/list_rows.h"

namespace unspool::test {
namespace {

using binary::Binary;
using testing::IsEmpty;

class DamagedLibc : public testing::Test {
 protected:
  DamagedLibc() {
    FdeReader reader(sound_->eh_frame());
    for (Fde fde; reader.next(fde);) fdes_.push_back(fde);
    EXPECT_GT(fdes_.size(), 1000);
  }

  void patch(uint64_t offset, const Bytes& bytes) { std::ranges::copy(bytes, &file_[offset]); }
  void drop_section_headers() { patch(offsetof(Elf64_Ehdr, e_shoff), Bytes(8)); }
  void zero_header() { patch(header_.sh_offset, Bytes(header_.sh_size)); }
  std::span<IndexEntry> index() {
    return {reinterpret_cast<IndexEntry*>(&file_[header_.sh_offset + 12]), fdes_.size()};
  }

  void drop_header() {
    for (unsigned i = 0; i < sound_->image().segment_count(); ++i) {
      if (sound_->image().segment(i).p_type == PT_GNU_EH_FRAME)
        patch(sizeof(Elf64_Ehdr) + i * sizeof(Elf64_Phdr), Bytes(4));
    }
  }

  // The starts of the functions whose FDE is no longer found as it was. It undoes the damage.
  std::vector<uint64_t> lost_functions() {
    Binary damaged(std::make_unique<FileBytes>(std::exchange(file_, original_)), "damaged");
    std::vector<uint64_t> lost;
    for (const Fde& fde : fdes_) {
      const std::optional<Fde> found = damaged.find_fde(fde.start);
      Row row;
      if (!found || found->end != fde.end || found->program.size != fde.program.size ||
          damaged.find_row(fde.end - 1, row).error != TableError::none) {
        lost.push_back(fde.start);
      }
    }
    return lost;
  }

  const std::string path_ = system_binary("libc.so.6");
  const std::unique_ptr<Binary> sound_ = Binary::open(path_);
  const Elf64_Shdr header_ = sound_->sections().find(".eh_frame_hdr").header;
  const Elf64_Shdr frames_ = sound_->sections().find(".eh_frame").header;
  const Bytes original_ = bytes_of(contents_of(path_));
  Bytes file_ = original_;
  std::vector<Fde> fdes_;
};

TEST_F(DamagedLibc, NeedsNeitherItsIndexNorSectionHeaders) {
  const std::pair<const char*, std::function<void()>> damages[] = {
      {"sound", [] {}},
      {"missing", [&] { drop_header(); }},
      {"zeroed", [&] { zero_header(); }},
      {"entries zeroed", [&] { std::ranges::fill(index(), IndexEntry{}); }},
      {"reversed", [&] { std::ranges::reverse(index()); }},
      {"shuffled", [&] { std::ranges::shuffle(index(), std::mt19937(1)); }},
      {"two entries swapped", [&] { std::swap(index()[100], index()[900]); }},
      {"some entries zeroed", [&] { std::ranges::fill(index().subspan(100, 500), IndexEntry{}); }},
      {"one entry astray", [&] { index()[100].fde = index()[200].fde; }},
      {"no table", [&] { patch(header_.sh_offset + 2, hex("ff ff")); }},
      {"too many entries", [&] { patch(header_.sh_offset + 8, hex("ffffff7f")); }},
      {"16-byte entries",
       [&] {
         Bytes table = hex("01 04 04 04") + little_endian(frames_.sh_addr, 8) + little_endian(1, 8);
         patch(header_.sh_offset,
               table + little_endian(fdes_[0].start, 8) + little_endian(frames_.sh_addr + fdes_[0].offset, 8));
       }},
  };
  for (const auto& [name, damage] : damages) {
    for (const bool has_sections : {true, false}) {
      damage();
      if (!has_sections) drop_section_headers();
      EXPECT_THAT(lost_functions(), IsEmpty()) << name << (has_sections ? "" : ", no section headers");
    }
  }
}

TEST_F(DamagedLibc, LosesOnlyTheBadFde) {
  for (const size_t victim : {size_t{0}, size_t{77}, fdes_.size() / 3, fdes_.size() - 1}) {
    const Fde& fde = fdes_[victim];
    const uint64_t length = fde.program.end() - frames_.sh_addr - fde.offset - 4;
    const std::pair<uint64_t, uint64_t> offsets_and_words[] = {
        {0, 0},
        {0, 4},
        {0, length - 4},
        {0, length + 1},
        {0, length + 8},
        {0, 0x7fffffff},
        {0, 0xffffffff},
        {4, 0},
        {4, 8},
        {4, 0x7fffffff},
        {fde.program.address - frames_.sh_addr - fde.offset, 0x3f3f3f3f}};
    for (const auto& [offset, word] : offsets_and_words) {
      for (const bool has_index : {true, false}) {
        patch(frames_.sh_offset + fde.offset + offset, little_endian(word, offset > 4 ? 1 : 4));
        if (!has_index) zero_header();
        EXPECT_THAT(lost_functions(), testing::ElementsAre(fde.start))
            << "FDE " << victim << " with " << word << " at " << offset << (has_index ? "" : ", no index");
      }
    }
  }
}

TEST_F(DamagedLibc, IsListedWithAWarning) {
  patch(frames_.sh_offset + fdes_[77].offset, hex("ffffff7f"));
  const TempFolder folder;
  const Finished listing = run({tool_path(), "tables", folder.write("libc", std::string(file_.begin(), file_.end()))});
  EXPECT_EQ(listing.status, 0);
  EXPECT_THAT(listing.err, testing::MatchesRegex("[^\n]* is damaged: its length does not fit\n"));
  size_t listed = 0;
  for (size_t at = 0; (at = listing.out.find(".eh_frame+", at)) != std::string::npos; ++at) ++listed;
  EXPECT_EQ(listed, fdes_.size() - 1);
}

TEST_F(DamagedLibc, NeverGivesRowsOutsideAnFdeWhateverTheDamage) {
  std::mt19937_64 random(2);
  const std::pair<uint64_t, uint64_t> areas[] = {{sizeof(Elf64_Ehdr) - 40, 900},       {header_.sh_offset, 64},
                                                 {header_.sh_offset, header_.sh_size}, {frames_.sh_offset, 200},
                                                 {frames_.sh_offset, frames_.sh_size}, {file_.size() - 4096, 4096}};
  uint64_t rows = 0;
  for (int round = 0; round < 150; ++round) {
    for (int count = 0; count < 2; ++count) {
      const auto [start, size] = areas[random() % std::size(areas)];
      for (uint64_t i = random() % (2 + size / 50); i > 0; --i)
        file_[start + random() % size] = static_cast<uint8_t>(random());
    }
    ElfImage image;
    if (ElfImage::from_file(region_of(file_), image) != ElfError::none) file_ = original_;
    Binary damaged(std::make_unique<FileBytes>(std::exchange(file_, original_)), "damaged");
    const binary::SymbolTable symbols(damaged);
    for (int lookup = 0; lookup < 200; ++lookup) {
      const uint64_t pc = fdes_[random() % fdes_.size()].end - 1;
      Row row;
      const bool has_row = damaged.find_row(pc, row).error == TableError::none;
      const binary::Symbol* symbol = symbols.find(pc);
      ASSERT_TRUE(symbol == nullptr || symbol->start <= pc);
      const std::optional<Fde> fde = damaged.find_fde(pc);
      ASSERT_TRUE(fde ? fde->covers(pc) : !has_row);
      if (!fde) continue;
      uint64_t reached = fde->start;
      list_rows<Row>(damaged.eh_frame(), *fde, [&](uint64_t start, uint64_t end, const Row& /*row*/) {
        EXPECT_TRUE(start == reached && end > start && end <= fde->end);
        reached = end;
        ++rows;
      });
    }
  }
  EXPECT_GT(rows, 10000);
}

}  // namespace
}  // namespace unspool::test
