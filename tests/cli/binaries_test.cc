// Binaries as they come. readelf and nm are the judges of what is in each.

#include <elf.h>
#include <gmock/gmock.h>

#include <cstddef>
#include <iterator>
#include <map>
#include <sstream>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::TestWithParam;
using testing::Values;

const auto named_by_field = [](const auto& test) { return std::string(test.param.name); };

uint64_t hex(const std::string& text) { return std::stoull(text, nullptr, 16); }

Words words_of(const std::string& line) {
  std::istringstream stream(line);
  return {std::istream_iterator<std::string>(stream), {}};
}

uint64_t section_offset(const std::string& file, const std::string& section) {
  const std::string table = output_of({"readelf", "-SW", file});
  return hex(words_of(table.substr(table.find(" " + section + " "))).at(3));  // name, type, address, offset
}

struct Fde {
  uint64_t offset = 0;  // in .eh_frame
  std::string start;    // in hex, without leading zeros
};

// The FDE that starts at each function.
std::map<std::string, Fde> fdes_of(const std::string& file) {
  std::map<uint64_t, Fde> by_start;
  for (const std::string& line : split(output_of({"readelf", "--debug-dump=frames,no-follow-links", file}), '\n')) {
    if (line.find(" FDE ") == std::string::npos) continue;
    const size_t digits = line.find_first_not_of('0', line.find("pc=") + 3);
    const std::string start = line.substr(digits, line.find("..") - digits);
    by_start[hex(start)] = {hex(line), start};
  }
  std::map<std::string, Fde> by_name;
  for (const std::string& line : split(output_of({"nm", "--defined-only", file}), '\n')) {
    const auto fde = by_start.find(hex(line));
    if (fde != by_start.end()) by_name[words_of(line).at(2)] = fde->second;
  }
  return by_name;
}

void overwrite(const TempFolder& folder, const std::string& name, uint64_t offset, const std::string& bytes) {
  folder.write(name, contents_of(folder / name).replace(offset, bytes.size(), bytes));
}

// `has` and `lacks` are regular expressions over readelf's headers, which keep a toolchain from voiding the case.
struct Build {
  const char* name;
  const char* has;
  const char* lacks = nullptr;
};

class Built : public TestWithParam<Build> {};

TEST_P(Built, GivesTheKnownPath) {
  const std::string program = program_path(GetParam().name);
  const std::string headers = output_of({"readelf", "-lSW", program});
  ASSERT_THAT(headers, ContainsRegex(GetParam().has));
  if (GetParam().lacks) {
    ASSERT_THAT(headers, Not(ContainsRegex(GetParam().lacks)));
  }
  EXPECT_TRUE(shows_exactly(Recorder().record({"--", program}), {chain_path(GetParam().name)}));
}

INSTANTIATE_TEST_SUITE_P(Linkers, Built,
                         Values(Build{"bfd_pie", "is DYN"}, Build{"gold_pie", "is DYN"}, Build{"lld_pie", "is DYN"},
                                Build{"mold_pie", "is DYN"}, Build{"bfd_fixed", "is EXEC"},
                                Build{"gold_fixed", "is EXEC"}, Build{"lld_fixed", "is EXEC"},
                                Build{"mold_fixed", "is EXEC"}, Build{"bfd_static", "is EXEC", "INTERP"},
                                Build{"gold_static", "is EXEC", "INTERP"}, Build{"lld_static", "is EXEC", "INTERP"},
                                Build{"mold_static", "is EXEC", "INTERP"}, Build{"static_pie", "is DYN", "INTERP"}),
                         named_by_field);

constexpr const char* code_at_offset_zero = "LOAD +0x0+ [0-9a-fx ]+ R E";

INSTANTIATE_TEST_SUITE_P(Layouts, Built,
                         Values(Build{"joined_code", code_at_offset_zero}, Build{"no_rosegment", code_at_offset_zero},
                                Build{"huge_pages", "R E 0x200000"}, Build{"lld_huge_pages", "R E 0x200000"},
                                Build{"high_base", "LOAD +0x0+ 0x0+7000000"},
                                Build{"distant_text", "text +PROGBITS +0+900000"},
                                Build{"no_build_id", "LOAD", "build-id"}),
                         named_by_field);

constexpr const char* compressed_debug_frame = "debug_frame +PROGBITS [0-9a-f ]+ C ";

INSTANTIATE_TEST_SUITE_P(Tables, Built,
                         Values(Build{"no_hdr", "eh_frame", "GNU_EH_FRAME"},
                                Build{"debug_plain", "debug_frame", compressed_debug_frame},
                                Build{"debug_clang", "debug_frame"}, Build{"debug_zlib", compressed_debug_frame},
                                Build{"debug_zstd", compressed_debug_frame}),
                         named_by_field);

TEST(Binaries, DebugFrameProgramsHaveNoOtherTableForTheirFunctions) {
  for (const char* program : {"debug_plain", "debug_clang", "debug_zlib", "debug_zstd"}) {
    const TempFolder folder;
    output_of({"strip", "--strip-debug", "-o", folder / "bare", program_path(program)});
    EXPECT_THAT(fdes_of(folder / "bare"), Not(testing::Contains(testing::Key("middle")))) << program;
  }
}

// musl's start-up code has neither tables nor frame pointers.
TEST(Binaries, MuslIsRightFromItsEntry) {
  for (const std::string program : {"musl_static", "musl_dynamic"}) {
    const CallPath path = {program, "_start;libc_start_main_stage2|libc.so+0x*", "main;outer;middle;spin"};
    EXPECT_TRUE(shows_exactly(Recorder().record({"--", program_path(program)}), {path}));
  }
}

// Puts the names from `original` back in a recording of its stripped copy, where each must be MODULE+0xSTART.
Recording with_names_restored(Recording recording, const std::string& original) {
  const std::map<std::string, Fde> fdes = fdes_of(program_path(original));
  std::map<std::string, std::string> names;
  for (const char* name :
       {"_start", "main", "outer", "middle", "spin", "keep_going", "__libc_start_main", "__libc_start_call_main"}) {
    if (fdes.contains(name)) names[original + "+0x" + fdes.at(name).start] = name;
  }
  for (FoldedStack& stack : recording.stacks) {
    EXPECT_THAT(stack.frames, Not(testing::Contains("spin")));
    for (std::string& frame : stack.frames) {
      if (names.contains(frame)) frame = names[frame];
    }
  }
  return recording;
}

std::string install_stripped(const Recorder& recorder, const std::string& name) {
  std::string program = recorder.install(name);
  output_of({"strip", program});
  return program;
}

std::string install_without_section_headers(const Recorder& recorder, const std::string& name) {
  std::string program = install_stripped(recorder, name);
  overwrite(recorder.folder(), name, offsetof(Elf64_Ehdr, e_shoff), std::string(8, 0));
  overwrite(recorder.folder(), name, offsetof(Elf64_Ehdr, e_shnum), std::string(4, 0));  // and e_shstrndx
  EXPECT_THAT(output_of({"readelf", "-S", program}), HasSubstr("no sections"));
  return program;
}

TEST(Binaries, StrippedFunctionsAreNamedByTheirFde) {
  for (const char* name : {"bfd_pie", "bfd_fixed", "lld_pie", "high_base", "bfd_static"}) {
    const Recorder recorder;
    const Recording recording = recorder.record({"--", install_stripped(recorder, name)});
    EXPECT_TRUE(shows_exactly(with_names_restored(recording, name), {chain_path(name)}));
  }
}

TEST(Binaries, WithoutSectionHeaders) {
  for (const char* name : {"bfd_pie", "lld_fixed", "static_pie"}) {
    const Recorder recorder;
    const Recording recording = recorder.record({"--", install_without_section_headers(recorder, name)});
    EXPECT_TRUE(shows_exactly(with_names_restored(recording, name), {chain_path(name)}));
  }
}

TEST(Binaries, DynamicSymbolsNameAStrippedProgram) {
  for (const auto install : {install_stripped, install_without_section_headers}) {
    const Recorder recorder;
    EXPECT_TRUE(shows_exactly(recorder.record({"--", install(recorder, "exported")}), {chain_path("exported")}));
  }
}

TEST(Binaries, UnusableEhFrameHdr) {
  const Recorder recorder;
  const std::string program = recorder.install("chain");
  overwrite(recorder.folder(), "chain", section_offset(program, ".eh_frame_hdr") + 2, "\xff\xff");  // no search table
  EXPECT_TRUE(shows_exactly(recorder.record({"--", program}), {chain_path("chain")}));
}

// An FDE is its length, its CIE pointer, its start and size, an empty augmentation and then its instructions.
struct Damage {
  const char* name;
  const char* program;
  uint64_t offset;
  const char* bytes;
};

class DamagedFde : public TestWithParam<Damage> {};

TEST_P(DamagedFde, CostsOnlyThatFunctionsStacks) {
  const Damage& damage = GetParam();
  const Recorder recorder;
  const std::string program = recorder.install(damage.program);
  const uint64_t fde = section_offset(program, ".eh_frame") + fdes_of(program).at("damaged").offset;
  overwrite(recorder.folder(), damage.program, fde + damage.offset, damage.bytes);
  EXPECT_TRUE(
      shows_exactly(recorder.record({"--", program}), {{damage.program, from_main, "outer;sound;sound_leaf"},
                                                       {damage.program, from_main + ";outer", "damaged;spin", true}}));
}

INSTANTIATE_TEST_SUITE_P(Binaries, DamagedFde,
                         Values(Damage{"length", "branches", 0, "\xf0\xff\xff\x7f"},
                                Damage{"cie_pointer", "branches", 4, "\xf0\xff\xff\x7f"},
                                Damage{"opcode", "branches", 17, "\x3f"},
                                Damage{"cie_pointer_without_hdr", "branches_nohdr", 4, "\xf0\xff\xff\x7f"},
                                Damage{"opcode_without_hdr", "branches_nohdr", 17, "\x3f"}),
                         named_by_field);

}  // namespace
}  // namespace unspool::test
