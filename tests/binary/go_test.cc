// Go's function table, against the DWARF and the tools of the same toolchain.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "binary/binary.h"
#include "binary/go/frames.h"
#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"

namespace unspool::binary {
namespace {

using namespace test;

// Calls visit(function, address) for some addresses in each function.
void for_some_addresses(const go::Pclntab& table, uint64_t stride, auto visit) {
  for (uint32_t index = 0; index < table.function_count(); ++index) {
    const go::Function function = table.function(index).value_or(go::Function());
    for (uint64_t at = function.start; at < function.end && table.frame_size(function, at); at += stride)
      visit(function, at);
  }
}

TEST(GoTable, HasTheFrameSizesOfDebugFrame) {
  const auto binary = Binary::open(program_path("go_cgo"));
  ASSERT_NE(binary->go_table(), nullptr);
  uint64_t compared = 0;
  for_some_addresses(*binary->go_table(), 7, [&](const go::Function& function, uint64_t address) {
    if (role_of(function) != go::Role::ordinary) return;
    Row ours;
    Row dwarfs;
    ASSERT_EQ(binary->find_row(address, ours).error, TableError::none) << function.name;
    ASSERT_EQ(binary->find_row(address, dwarfs, TablePreference::dwarf_only).error, TableError::none) << function.name;
    ASSERT_EQ(ours.cfa.offset, dwarfs.cfa.offset) << function.name;
    ++compared;
  });
  EXPECT_GT(compared, 50'000);
}

// llvm-symbolizer prints the function and the place of each frame, innermost first, and then an empty line.
TEST(GoTable, HasTheLinesAndInlinedCallsOfDwarf) {
  const auto binary = Binary::open(program_path("go_cgo"));
  std::string addresses;
  std::string ours;
  size_t inlined = 0;
  for_some_addresses(*binary->go_table(), 509, [&](const go::Function& function, uint64_t address) {
    const std::vector<go::SourceFrame> frames = binary->go_table()->source_frames(function, address);
    if (function.is_assembly || std::ranges::any_of(frames, [](const auto& frame) {
          return frame.is_wrapper || frame.function.ends_with(']');
        }))
      return;
    addresses += fmt::format("{:#x}\n", address);
    for (const go::SourceFrame& frame : frames) ours += fmt::format("{}:{} ", frame.function, frame.line);
    ours += '\n';
    inlined += frames.size() - 1;
  });
  std::string theirs;
  const std::string output =
      output_of({"llvm-symbolizer-19", "--output-style=LLVM", "--obj", program_path("go_cgo")}, {.input = addresses});
  const std::vector<std::string> lines = split(output, '\n');
  for (size_t i = 0; i < lines.size(); i += lines[i].empty() ? 1 : 2)
    theirs += lines[i].empty() ? "\n" : fmt::format("{}:{} ", lines[i], split(lines.at(i + 1), ':').at(1));
  const std::vector<std::string> our_stacks = split(ours, '\n');
  const std::vector<std::string> their_stacks = split(theirs, '\n');
  ASSERT_EQ(our_stacks.size(), their_stacks.size());
  std::string differences;
  size_t different = 0;
  for (size_t i = 0; i < our_stacks.size(); ++i) {
    if (our_stacks[i] != their_stacks[i] && ++different < 10)
      differences += our_stacks[i] + "| " + their_stacks[i] + "\n";
  }
  EXPECT_GT(inlined, 100);
  EXPECT_LE(different, our_stacks.size() / 100) << differences;
}

TEST(GoTable, IsFoundWithoutSectionHeadersAndNotInsideAnotherProgram) {
  const TempFolder folder;
  const std::string bare =
      folder.write("bare", contents_of(program_path("go_pie")).replace(offsetof(Elf64_Ehdr, e_shoff), 8, 8, '\0'));
  ASSERT_NE(Binary::open(bare)->go_table(), nullptr);
  EXPECT_EQ(Binary::open(bare)->go_table()->function_count(),
            Binary::open(program_path("go_pie"))->go_table()->function_count());
  const std::string source =
      folder.write("a.c", "asm(\".data\\n.incbin \\\"" + bare + "\\\"\\n.text\"); int main() {}");
  output_of({"gcc", source, "-o", folder / "carrier"});
  EXPECT_EQ(Binary::open(folder / "carrier")->go_table(), nullptr);
}

}  // namespace
}  // namespace unspool::binary
