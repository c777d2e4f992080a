#pragma once

// The tool with little memory and time, and programs whose tables are written by hand.

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/process.h"
#include "harness/sanitizers.h"

namespace unspool::test {

class Confined : public testing::Test {
 protected:
  using Words = std::vector<std::string>;

  // Small stacks and one heap, so that what fits does not depend on the number of cores. A sanitizer needs all of
  // the address space.
  static Finished tool(const Words& arguments, int megabytes = 400) {
    Words command = {"sh", "-c", R"(ulimit -s 1024 && ulimit -v "$0" && exec timeout 30 "$@")",
                     is_sanitized ? "unlimited" : std::to_string(megabytes * 1024), tool_path()};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return run(command, {.environment = {"MALLOC_ARENA_MAX=1"}});
  }

  static void expect(const Finished& finished, int status, const std::string& message) {
    EXPECT_EQ(finished.status, status) << finished.err;
    const std::string both = finished.err + finished.out;
    EXPECT_TRUE(both.find(message) != std::string::npos) << message << " is not in:\n" << both.substr(0, 2000);
  }

  // Links `code`, which starts at _start. `contents` become the section `name`, which the linker never looks into.
  std::string program(const std::string& code, const std::string& name = "", const std::string& contents = "") const {
    const std::string source =
        ".globl _start\n.text\n_start:\n" + code + "\n.section .unseen,\"a\"\n" + contents + "\n";
    std::string path = folder_ / "program";
    output_of({"gcc", "-static", "-nostdlib", "-o", path, folder_.write("program.s", source)});
    if (!name.empty()) output_of({"objcopy", "--rename-section", ".unseen=" + name, path});
    return path;
  }

  // With a section that has `stored` bytes and claims to decompress to `claimed`.
  std::string program_with_packed(const std::string& name, uint64_t stored, uint64_t claimed) const {
    std::string contents = ".ascii \"ZLIB\"\n.quad " + std::to_string(__builtin_bswap64(claimed));
    return program("ret", name, contents + "\n.skip " + std::to_string(stored));
  }

  TempFolder folder_;
};

}  // namespace unspool::test
