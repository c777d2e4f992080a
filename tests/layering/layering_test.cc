// Data moves one way: a folder includes only itself and the folders before it, and the library needs only libc.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "harness/files.h"
#include "harness/folded.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// "unspool" is include/unspool; the others are under src/.
constexpr auto layers = std::to_array<std::string_view>(
    {"unspool", "base",    "arch",    "elf",   "tables", "unwind", "local",   "support", "flow",   "process",
     "profile", "capture", "symbols", "fleet", "trace",  "report", "inspect", "check",   "verify", "cli"});
constexpr std::string_view last_library_layer = "local";

constexpr auto libc_headers = std::to_array<std::string_view>(
    {"assert.h",   "cet.h",    "dlfcn.h",  "elf.h",     "endian.h", "errno.h",    "fcntl.h",
     "inttypes.h", "limits.h", "link.h",   "pthread.h", "sched.h",  "signal.h",   "stdbool.h",
     "stddef.h",   "stdint.h", "stdlib.h", "string.h",  "time.h",   "ucontext.h", "unistd.h"});

size_t rank(std::string_view layer) { return std::ranges::find(layers, layer) - layers.begin(); }

bool is_system_header(std::string_view header) {
  const bool standard = header.find_first_of("./") == std::string_view::npos;
  return standard || header.starts_with("sys/") || header.starts_with("linux/") || header.starts_with("asm/") ||
         std::ranges::find(libc_headers, header) != libc_headers.end();
}

// What is wrong with one line of a file in `layer`, or nothing.
std::string fault_in(std::string line, std::string_view layer) {
  std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
  constexpr std::string_view directive = "#include";
  if (!line.starts_with(directive) || line.size() == directive.size()) return "";
  const size_t start = directive.size() + 1;
  const std::string header = line.substr(start, line.find_first_of("\">", start) - start);
  const size_t included = rank(header.substr(0, header.find('/')));
  if (header.find("..") != std::string::npos) return header + " is a relative path";
  if (included < layers.size()) return included > rank(layer) ? header + " is of a later layer" : "";
  if (line[directive.size()] != '<') return header + " does not start with its layer";
  if (rank(layer) <= rank(last_library_layer) && !is_system_header(header)) return header + " is not libc's";
  return "";
}

struct Scan {
  size_t files = 0;
  std::vector<std::string> faults;
};

void scan_layer(const fs::path& folder, Scan& scan) {
  const std::string layer = folder.filename();
  if (rank(layer) == layers.size()) {
    scan.faults.push_back(folder.string() + " has no place in the order of layers");
    return;
  }
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file() || entry.path().filename() == "CMakeLists.txt") continue;
    ++scan.files;
    for (const std::string& line : split(contents_of(entry.path()), '\n')) {
      const std::string fault = fault_in(line, layer);
      if (!fault.empty()) scan.faults.push_back(entry.path().string() + ": " + fault);
    }
  }
}

Scan scan_tree(const fs::path& root) {
  Scan scan;
  for (const fs::path& parent : {root / "include", root / "src"}) {
    if (!fs::exists(parent)) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
      if (entry.path().filename() != "CMakeLists.txt") scan_layer(entry.path(), scan);
    }
  }
  return scan;
}

std::vector<std::string> faults_of_file(const std::string& path, const std::string& contents) {
  const TempFolder tree;
  fs::create_directories(fs::path(tree / path).parent_path());
  tree.write(path, contents);
  return scan_tree(tree.path()).faults;
}

TEST(Layering, HoldsInTheSourceTree) {
  const Scan scan = scan_tree(source_path(""));
  EXPECT_GT(scan.files, 0U);
  EXPECT_THAT(scan.faults, IsEmpty());
}

TEST(Layering, AllowsEarlierLayersAndSystemHeaders) {
  EXPECT_THAT(faults_of_file("src/unwind/elf/a.h", "#include \"base/b.h\"\n#include <elf.h>\n#include <span>\n"),
              IsEmpty());
  EXPECT_THAT(faults_of_file("src/report/a.cc", "#include <zlib.h>\n#include \"report/a.h\"\n"), IsEmpty());
}

TEST(Layering, RefusesALaterLayerHoweverItIsSpelled) {
  EXPECT_THAT(faults_of_file("src/unwind/arch/x86/a.h", "#include \"elf/b.h\""), ElementsAre(HasSubstr("later layer")));
  EXPECT_THAT(faults_of_file("include/unspool/a.h", "#  include <base/b.h>"), ElementsAre(HasSubstr("later layer")));
  EXPECT_THAT(faults_of_file("src/unwind/elf/a.h", "#include \"elf/../cli/b.h\""), ElementsAre(HasSubstr("relative")));
  EXPECT_THAT(faults_of_file("src/unwind/elf/a.h", "#include \"b.h\""), ElementsAre(HasSubstr("its layer")));
}

TEST(Layering, RefusesThirdPartyHeadersInTheLibrary) {
  EXPECT_THAT(faults_of_file("src/library/a.cc", "#include <zlib.h>"), ElementsAre(HasSubstr("not libc's")));
  EXPECT_THAT(faults_of_file("src/unwind/bytes/a.h", "#include <fmt/core.h>"), ElementsAre(HasSubstr("not libc's")));
}

TEST(Layering, RefusesAnUnknownFolder) {
  EXPECT_THAT(faults_of_file("src/misc/a.h", ""), ElementsAre(HasSubstr("no place")));
}

}  // namespace
}  // namespace unspool::test
