// A folder includes only what the graph in docs/architecture.md gives it, and the library needs only libc.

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

// What each folder may use: folders, with all that those may use, or the start of a header's path. "unspool/" is in
// include/, and the others are in src/.
const std::map<std::string, std::vector<std::string>> graph = {
    {"unspool/", {}},
    {"unwind/", {}},
    {"library/", {"unspool/", "unwind/"}},
    {"preload/",
     {"library/", "target/runtimes/go/thread_state.h", "target/runtimes/tick_copy.h",
      "target/runtimes/python/tick_frames.h", "target/runtimes/python/layouts.h"}},
    {"support/", {"unwind/bytes/"}},
    {"binary/", {"support/", "unwind/"}},
    {"target/", {"binary/"}},
    {"profile/", {"support/", "unwind/outcome.h"}},
    {"symbols/", {"binary/", "profile/"}},
    {"sources/", {"target/", "preload/protocol/", "profile/run.h", "profile/duration_buckets.h"}},
    {"collect/", {"sources/", "profile/"}},
    {"store/", {"profile/"}},
    {"report/", {"profile/"}},
    {"agent/", {"collect/", "store/", "symbols/"}},
    {"audit/", {"target/"}},
    {"cli/", {"agent/", "audit/", "report/"}}};

constexpr auto libc_headers = std::to_array<std::string_view>(
    {"assert.h", "cet.h",    "dlfcn.h",  "elf.h",     "endian.h", "errno.h",    "fcntl.h",   "inttypes.h",
     "limits.h", "link.h",   "poll.h",   "pthread.h", "sched.h",  "signal.h",   "stdbool.h", "stddef.h",
     "stdint.h", "stdlib.h", "string.h", "threads.h", "time.h",   "ucontext.h", "unistd.h"});

bool may_use(const std::string& folder, const std::string& header) {
  if (header.starts_with(folder)) return true;
  const auto entry = graph.find(folder);
  return entry != graph.end() &&
         std::ranges::any_of(entry->second, [&](const auto& used) { return may_use(used, header); });
}

bool is_system_header(std::string_view header) {
  const bool standard = header.find_first_of("./") == std::string_view::npos;
  return standard || header.starts_with("sys/") || header.starts_with("linux/") || header.starts_with("asm/") ||
         std::ranges::find(libc_headers, header) != libc_headers.end();
}

// What is wrong with one line of a file in `layer`, or nothing.
std::string fault_in(std::string line, const std::string& layer) {
  std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
  constexpr std::string_view directive = "#include";
  if (!line.starts_with(directive) || line.size() == directive.size()) return "";
  const size_t start = directive.size() + 1;
  const std::string header = line.substr(start, line.find_first_of("\">", start) - start);
  const bool is_ours = graph.contains(header.substr(0, header.find('/') + 1));
  if (header.find("..") != std::string::npos) return header + " is a relative path";
  if (is_ours) return may_use(layer, header) ? "" : header + " is not for " + layer;
  if (line[directive.size()] != '<') return header + " does not start with its folder";
  if (may_use("library/", layer) && !is_system_header(header)) return header + " is not libc's";
  return "";
}

struct Scan {
  size_t files = 0;
  std::vector<std::string> faults;
};

void scan_layer(const fs::path& folder, Scan& scan) {
  const std::string layer = folder.filename().string() + "/";
  if (!graph.contains(layer)) {
    scan.faults.push_back(folder.string() + " has no place in the graph");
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

TEST(Layering, IsMirroredByTheTests) {
  for (const auto& [folder, used] : graph) {
    if (folder != "unspool/") {
      EXPECT_TRUE(fs::is_directory(source_path("tests/" + folder))) << folder;
    }
  }
}

TEST(Layering, AllowsWhatTheGraphLeadsTo) {
  EXPECT_THAT(
      faults_of_file("src/unwind/elf/a.h", "#include \"unwind/bytes/b.h\"\n#include <elf.h>\n#include <span>\n"),
      IsEmpty());
  EXPECT_THAT(faults_of_file("src/collect/a.cc", "#include <zstd.h>\n#include \"binary/a.h\"\n"), IsEmpty());
  EXPECT_THAT(faults_of_file("src/sources/a.cc", "#include \"profile/run.h\""), IsEmpty());
}

TEST(Layering, RefusesAFolderBesideThePath) {
  EXPECT_THAT(faults_of_file("src/collect/a.h", "#include \"store/b.h\""), ElementsAre(HasSubstr("not for")));
  EXPECT_THAT(faults_of_file("src/report/a.h", "#include \"target/b.h\""), ElementsAre(HasSubstr("not for")));
  EXPECT_THAT(faults_of_file("src/sources/a.h", "#include \"profile/profile.h\""), ElementsAre(HasSubstr("not for")));
}

TEST(Layering, RefusesAnEdgeHoweverItIsSpelled) {
  EXPECT_THAT(faults_of_file("include/unspool/a.h", "#  include <unwind/b.h>"), ElementsAre(HasSubstr("not for")));
  EXPECT_THAT(faults_of_file("src/unwind/a.h", "#include \"unwind/../cli/b.h\""), ElementsAre(HasSubstr("relative")));
  EXPECT_THAT(faults_of_file("src/unwind/a.h", "#include \"b.h\""), ElementsAre(HasSubstr("its folder")));
}

TEST(Layering, RefusesThirdPartyHeadersInTheLibrary) {
  EXPECT_THAT(faults_of_file("src/library/a.cc", "#include <zlib.h>"), ElementsAre(HasSubstr("not libc's")));
  EXPECT_THAT(faults_of_file("src/unwind/bytes/a.h", "#include <fmt/core.h>"), ElementsAre(HasSubstr("not libc's")));
#include <map>
}

TEST(Layering, RefusesAnUnknownFolder) {
  EXPECT_THAT(faults_of_file("src/misc/a.h", ""), ElementsAre(HasSubstr("no place")));
}

}  // namespace
}  // namespace unspool::test
