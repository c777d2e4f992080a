#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <set>

#include "cli/command.h"
#include "cli/naming.h"
#include "profile/recording_reader.h"
#include "profile/recording_writer.h"
#include "support/text.h"
#include "symbols/symbolizer.h"

namespace unspool::cli {
namespace {

using symbols::Found;

struct Options {
  std::string store = "unspool.db";
  NameOptions names;
};

void print_outcome(const profile::Profile& profile, const std::vector<Found>& found) {
  constexpr std::array outcomes = {"not found", "exported names only", "names, but no lines", "names and lines"};
  std::set<std::pair<Found, std::string>> lines;
  for (size_t id = 0; id < found.size(); ++id) {
    const auto& [kind, path, build_id, segments] = profile.modules[id];
    // These were named as they were recorded, since they cannot be found again.
    if (kind != profile::ModuleKind::file || build_id.empty() || path.starts_with('[')) continue;
    lines.emplace(found[id], found[id] == Found::lines ? path : fmt::format("{} (build id {})", path, build_id));
  }
  for (const auto& [outcome, module] : lines) {
    fmt::print(stderr, "{:<20} {}\n", outcomes[static_cast<size_t>(outcome)], printable(module));
  }
  if (!lines.empty() && lines.begin()->first != Found::lines) {
    fmt::print(stderr, "Names from before are kept. For more, give --debug-dir DIR or set DEBUGINFOD_URLS.\n");
  }
}

int run(const Options& options) {
  symbols::FileFinder finder(options.names.debug_folders, print_warning);
  profile::require_finished(options.store);
  profile::Profile profile = profile::read_recording(options.store);
  const std::vector<Found> found = symbols::symbolize(profile, {}, finder);
  profile::replace_names(options.store, profile);
  print_outcome(profile, found);
  return exit_success;
}

}  // namespace

Action define_symbolize(Command command) {
  const auto options = std::make_shared<Options>();
  command.text("STORE", " ", options->store, "The recording to attach names to (default: unspool.db)");
  define_debug_folders(command, options->names);
  command.examples(R"(  unspool record --no-symbols -o a.db -- ./server
  unspool symbolize a.db --debug-dir build/
  DEBUGINFOD_URLS=https://debuginfod.example.com unspool symbolize a.db)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
