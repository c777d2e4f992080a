#include <memory>

#include "audit/tables/tables.h"
#include "cli/command.h"
#include "cli/naming.h"
#include "support/failure.h"

namespace unspool::cli {
namespace {

struct TablesOptions {
  std::vector<std::string> files;
  std::optional<uint64_t> address;
  bool stats = false;
  bool sizes = false;
  std::optional<std::string> sframe_output;
  std::string sframe_version;
  NameOptions names;
};

void require_consistent(const TablesOptions& options) {
  const bool writes = options.sframe_output.has_value();
  if (options.files.empty()) throw Failure("name a file, as in 'unspool tables /usr/bin/ls'");
  if (int{options.address.has_value()} + int{options.stats} + int{options.sizes} + int{writes} > 1) {
    throw Failure("give only one of --at, --stats, --sizes and --write-sframe");
  }
  if (options.files.size() > 1 && !options.stats && !options.sizes) {
    throw Failure("name one file; only --stats and --sizes take several");
  }
  if (!options.sframe_version.empty() && !options.sizes && !writes) {
    throw Failure("--sframe-version needs --write-sframe or --sizes");
  }
}

int run_tables(const TablesOptions& options) {
  require_consistent(options);
  const unsigned version = options.sframe_version == "2" ? 2 : 3;
  if (options.stats) return audit::print_statistics(options.files, stdout) ? exit_success : exit_failure;
  if (options.sizes) return audit::print_sizes(options.files, version, stdout) ? exit_success : exit_failure;
  binary::FileFinder finder(options.names.debug_folders, print_warning);
  finder.disable_debuginfod();
  if (options.sframe_output) {
    audit::write_sframe(options.files[0], *options.sframe_output, version, finder, stdout);
  } else {
    audit::list_tables(options.files[0], options.address, finder, stdout);
  }
  return exit_success;
}

}  // namespace

Action define_tables(Command command) {
  auto options = std::make_shared<TablesOptions>();
  command.list("FILE", options->files, "A program or a shared library; for --stats and --sizes, several, or folders");
  command.address("--at", options->address, "Only the function at this link-time address, in hex");
  command.flag("--stats", options->stats, "Count rule shapes, lookup costs and the frame-pointer repair window");
  command.flag("--sizes", options->sizes, "Give the size of SFrame beside .eh_frame, the code and the file");
  command.text("--write-sframe", "OUT", options->sframe_output, "Write a copy of FILE with SFrame made from its DWARF");
  command.choice("--sframe-version", {"2", "3"}, options->sframe_version, "The version to write or size (default: 3)");
  define_debug_folders(command, options->names);
  command.examples(R"(  unspool tables /usr/bin/sqlite3
  unspool tables --at 0x4bfe1 /lib/x86_64-linux-gnu/libc.so.6
  unspool tables --write-sframe sqlite3-sframe /usr/bin/sqlite3
  unspool tables --sizes /usr/lib)");
  return [options] { return run_tables(*options); };
}

}  // namespace unspool::cli
