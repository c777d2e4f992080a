#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <map>
#include <new>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "cli/command.h"
#include "cli/completion.h"
#include "store/fleet/typed_time.h"
#include "support/failure.h"
#include "support/spelling.h"
#include "support/text.h"

namespace unspool::cli {
namespace {

struct Subcommand {
  const char* name;
  const char* summary;
  Action (*define)(Command);
};

constexpr std::array subcommands = {
    Subcommand{"record", "Profile a command or a running process", define_record},
    Subcommand{"trace", "Time each call of some functions, and show who made the slow ones", define_trace},
    Subcommand{"report", "Print a recording or a perf.data as a summary, folded stacks, JSON or a flame graph",
               define_report},
    Subcommand{"convert", "Unwind a perf.data into a recording, or into call chains for perf", define_convert},
    Subcommand{"stack", "Print the stack of every thread of a running process or a core file", define_stack},
    Subcommand{"symbolize", "Attach names, lines and inlined calls to a recording or a store", define_symbolize},
    Subcommand{"agent", "Sample a machine or a cgroup for ever, into a store and perhaps a fleet's", define_agent},
    Subcommand{"store", "List what an agent's or a fleet's store holds", define_store},
    Subcommand{"tables", "Print or measure a binary's unwind tables, or add SFrame to it", define_tables},
    Subcommand{"verify", "Step a command, and compare the unwinder with the true stack", define_verify},
    Subcommand{"check", "Find unwind tables that do not match their code, without running it", define_check},
};

constexpr const char* examples = R"(Examples:
  unspool record -- g++ -O2 -c big.cc    profile a command; writes unspool.db and unspool.html
  unspool record -p 1234 -d 10s          profile a running process for ten seconds
  unspool report --format folded         print the recording's stacks
  unspool record --help                  the options of one subcommand)";

// Whether `next` is more of a time that was typed without quotes, as in `--since 2026-01-31 16:04`.
bool is_rest_of_time(std::span<const std::string> words, std::string_view next) {
  const auto is_time_option = [](std::string_view word) {
    return word == "--since" || word == "--until" || word == "--base-since" || word == "--base-until";
  };
  const auto has_time = [&](std::string_view word) { return is_time_option(take_until(word, '=')) && !word.empty(); };
  const bool ends_in_time = words.size() >= 2 && (is_time_option(words[words.size() - 2]) || has_time(words.back()));
  std::error_code ignored;
  return ends_in_time && store::continues_time(next) && !std::filesystem::exists(next, ignored);
}

// In reverse, as CLI11 takes them.
std::vector<std::string> words_for_parser(std::span<char*> arguments) {
  std::vector<std::string> words;
  bool verbatim = false;
  for (const std::string_view argument : arguments) {
    if (!verbatim && is_rest_of_time(words, argument)) {
      words.back().append(" ").append(argument);
    } else if (verbatim || argument != "--") {
      words.push_back(std::string(verbatim ? 1 : 0, verbatim_mark).append(argument));
    }
    verbatim = verbatim || argument == "--";
  }
  return {words.rbegin(), words.rend()};
}

void require_subcommand_named(std::string_view word) {
  if (std::ranges::find(subcommands, word, &Subcommand::name) != subcommands.end()) return;
  const auto distance = [&](const Subcommand& subcommand) { return edit_distance(word, subcommand.name); };
  const Subcommand nearest = std::ranges::min(subcommands, {}, distance);
  if (distance(nearest) <= max_edit_distance(word))
    throw Failure("'{}' is not a subcommand; did you mean '{}'?", word, nearest.name);
  throw Failure("'{}' is not a subcommand; see 'unspool --help'. A program to profile goes after 'record --'", word);
}

int run(int argc, char** argv) {
  if (argc > 1 && argv[1][0] != '-') require_subcommand_named(argv[1]);
  CLI::App app("Right call stacks from programs as they ship.", "unspool");
  app.set_version_flag("--version", "unspool " UNSPOOL_VERSION);
  app.require_subcommand(0, 1);
  std::map<const CLI::App*, Action> actions;
  for (const Subcommand& subcommand : subcommands) {
    CLI::App* parser = app.add_subcommand(subcommand.name, subcommand.summary);
    actions[parser] = subcommand.define(Command(*parser));
  }
  app.footer(examples);
  if (argc > 2 && std::string_view(argv[1]) == "--complete") {
    print_completions(app, std::span(argv, argc).subspan(2));
    return exit_success;
  }

  try {
    app.parse(words_for_parser(std::span(argv, argc).subspan(1)));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string subcommand = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    throw Failure("{}; see 'unspool {}--help'", error.what(), subcommand);
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_failure;
  }
  const int status = actions.at(app.get_subcommands()[0])();
  if (std::fflush(stdout) != 0) throw Failure("cannot write to standard output: {}", error_text());
  return status;
}

// It allocates nothing.
int report_lack_of_memory() {
  (void)std::fputs("unspool: out of memory; free some, or raise 'ulimit -v' or the cgroup's limit\n", stderr);
  return exit_failure;
}

// An allocation can also fail where nothing may throw: in a destructor, or at the top of a thread.
void report_lack_of_memory_anywhere() {
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      std::_Exit(report_lack_of_memory());
    } catch (...) {
      usual();
    }
    usual();
  });
}

}  // namespace
}  // namespace unspool::cli

int main(int argc, char** argv) {
  unspool::cli::report_lack_of_memory_anywhere();
  try {
    return unspool::cli::run(argc, argv);
  } catch (const std::bad_alloc&) {
    return unspool::cli::report_lack_of_memory();
  } catch (const std::system_error& error) {
    const bool is_of_thread = error.code() == std::errc::resource_unavailable_try_again;
    (void)std::fprintf(
        stderr, "unspool: %s%s\n", unspool::printable(error.what()).c_str(),
        is_of_thread ? ": there is no memory or room for a thread; raise 'ulimit -v' or 'ulimit -u'" : "");
    return unspool::cli::exit_failure;
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "unspool: %s\n", unspool::printable(error.what()).c_str());
    return unspool::cli::exit_failure;
  }
}
