#include <memory>

#include "check/table_listing.h"
#include "cli/command.h"
#include "support/failure.h"

namespace unspool::cli {

Action define_tables(Command command) {
  struct Options {
    std::string file;
    std::optional<uint64_t> address;
  };
  auto options = std::make_shared<Options>();
  command.text("FILE", " ", options->file, "A program or a shared library");
  command.address("--at", options->address, "Only the function at this link-time address, in hex");
  command.examples(R"(  unspool tables /usr/bin/sqlite3
  unspool tables --at 0x4bfe1 /lib/x86_64-linux-gnu/libc.so.6)");

  return [options] {
    if (options->file.empty()) throw Failure("name a file, as in 'unspool tables /usr/bin/ls'");
    check::list_tables(options->file, options->address, stdout);
    return exit_success;
  };
}

}  // namespace unspool::cli
