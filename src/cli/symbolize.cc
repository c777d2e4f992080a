#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memory>
#include <set>
#include <thread>

#include "agent/central_namer.h"
#include "cli/stores.h"
#include "store/recording/recording_reader.h"
#include "store/recording/recording_writer.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/path_claim.h"
#include "symbols/report_namer.h"

namespace unspool::cli {
namespace {

using symbols::Found;

struct SymbolizeArguments {
  std::string store = "unspool.db";
  NameOptions names;
  bool watches = false;
  std::optional<uint64_t> interval_ns;
};

// Prints what was found of each build, once for each outcome.
class Outcomes {
 public:
  void print(const binary::FileFinder& finder, const profile::Module& module, Found found) {
    constexpr std::array texts = {"not found", "exported names only", "names, but no lines", "names and lines"};
    const bool is_unanswered = found != Found::lines && finder.is_unanswered(module.build_id);
    const std::string_view text = is_unanswered ? "debuginfod failed" : texts[static_cast<size_t>(found)];
    if (!module.can_be_named_later() || !printed_.emplace(module.build_id, text).second) return;
    const std::string id = found == Found::lines ? "" : fmt::format(" (build id {})", module.build_id);
    fmt::print(stderr, "{:<20} {}\n", text, printable(module.path + id));
    lacks_answers_ |= is_unanswered;
    lacks_some_ |= found != Found::lines;
  }

  bool empty() const { return printed_.empty(); }

  void finish() const {
    if (!lacks_some_) return;
    const char* cure = binary::Debuginfod::is_configured() ? "give --debug-dir DIR, or add the files to debuginfod"
                                                           : "give --debug-dir DIR or set DEBUGINFOD_URLS";
    fmt::print(stderr, "Names from before are kept. For more, {}.\n",
               lacks_answers_ ? "run this again once debuginfod answers" : cure);
  }

 private:
  std::set<std::pair<std::string, std::string_view>> printed_;
  bool lacks_some_ = false;
  bool lacks_answers_ = false;
};

void name_recording(const SymbolizeArguments& options, Outcomes& outcomes) {
  if (options.watches) throw Failure("--watch is for an agent's store or a URL, and '{}' is neither", options.store);
  binary::FileFinder finder(options.names.debug_folders, print_warning);
  store::require_finished(options.store);
  const PathClaim claim(options.store, "try again when it has finished");
  profile::Profile profile = store::read_recording(options.store);
  const std::vector<Found> found = symbols::symbolize(profile, {}, finder);
  store::replace_names(options.store, profile);
  for (size_t id = 0; id < found.size(); ++id) outcomes.print(finder, profile.modules[id], found[id]);
}

void name_store(store::Store& store, const SymbolizeArguments& options, Outcomes& outcomes) {
  const uint64_t interval_ns = options.interval_ns.value_or(10 * second);
  agent::CentralNamer namer(store, interval_ns);
  std::set<std::string> warned;
  const auto warn_once = [&](const std::string& sentence) {
    if (warned.insert(sentence).second) print_warning(sentence);
  };
  for (;; std::this_thread::sleep_for(std::chrono::nanoseconds(interval_ns))) {
    binary::FileFinder finder(options.names.debug_folders, warn_once);  // a new one sees new files
    try {
      namer.run_round(finder, std::bind_front(&Outcomes::print, &outcomes, std::cref(finder)));
    } catch (const Failure& failure) {
      if (!options.watches) throw;
      print_warning(fmt::format("Naming will be tried again: {}.", failure.what()));
    }
    if (!options.watches) return;
  }
}

// Appends what comes without a pause, so that a report is named at once and a log can be followed. False at the end.
bool read_burst(std::string& text) {
  constexpr size_t largest_burst = 4 << 20;
  constexpr int pause_ms = 50;
  const uint64_t deadline_ns = now_ns() + second;
  std::array<char, 65536> buffer = {};
  pollfd input = {STDIN_FILENO, POLLIN, 0};
  poll(&input, 1, -1);
  do {
    const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size == 0) return false;
    if (size < 0 && errno != EINTR && errno != EAGAIN) throw Failure("cannot read standard input: {}", error_text());
    if (size > 0) text.append(buffer.data(), size);
  } while (text.size() < largest_burst && now_ns() < deadline_ns && poll(&input, 1, pause_ms) > 0);
  return true;
}

void write_out(std::string_view text) { (void)std::fwrite(text.data(), 1, text.size(), stdout); }

void name_crash_reports(const SymbolizeArguments& options, Outcomes& outcomes) {
  if (options.watches) throw Failure("--watch is for an agent's store or a URL; standard input is followed without it");
  binary::FileFinder finder(options.names.debug_folders, print_warning);
  symbols::ReportNamer namer(finder, std::bind_front(&Outcomes::print, &outcomes, std::cref(finder)));
  std::string text;
  bool is_in_long_line = false;
  for (bool has_more = true; has_more;) {
    has_more = read_burst(text);
    std::string_view rest = text;
    while (!rest.empty()) {
      const size_t line_size = std::min(rest.find('\n'), rest.size() - 1) + 1;
      is_in_long_line |= line_size > symbols::longest_report_line;
      if (is_in_long_line) namer.warn_of_long_line();
      const size_t size = is_in_long_line ? line_size : (has_more ? rest.rfind('\n') + 1 : rest.size());
      if (size == 0) break;
      is_in_long_line ? write_out(rest.substr(0, size)) : namer.name(rest.substr(0, size), write_out);
      is_in_long_line &= rest[size - 1] != '\n';
      rest.remove_prefix(size);
    }
    text.erase(0, text.size() - rest.size());
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw Failure("cannot write to standard output: {}", error_text());
  }
  if (!namer.has_seen_frames()) print_warning("Standard input has no frame of a crash report in a module.");
}

int run(const SymbolizeArguments& options) {
  Outcomes outcomes;
  if (options.store == "-") {
    name_crash_reports(options, outcomes);
  } else if (const std::unique_ptr<store::Store> store = open_store(options.store, true)) {
    name_store(*store, options, outcomes);
  } else {
    name_recording(options, outcomes);
  }
  if (outcomes.empty() && options.store != "-") fmt::print(stderr, "There was nothing to name.\n");
  outcomes.finish();
  return exit_success;
}

}  // namespace

Action define_symbolize(Command command) {
  const auto options = std::make_shared<SymbolizeArguments>();
  command.text("STORE", " ", options->store,
               "A recording, an agent's store, a ClickHouse URL, or - for a crash report on standard input (default: "
               "unspool.db)");
  define_debug_folders(command, options->names);
  command.flag("--watch", options->watches, "For a store: go on naming what comes, and try missing files again");
  command.duration("--every", options->interval_ns, "With --watch: how often to look (default 10s)");
  command.examples(R"(  unspool record --no-symbols -o a.db -- ./server
  unspool symbolize a.db --debug-dir build/
  journalctl -u server | unspool symbolize - --debug-dir build/
  DEBUGINFOD_URLS=https://debuginfod.example.com unspool symbolize --watch https://clickhouse:8443)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
