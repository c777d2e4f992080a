#include "cli/completion.h"

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <string>
#include <string_view>

#include "support/text.h"

namespace unspool::cli {
namespace {

// Choices are in lower case, as in "bpf|perf". Placeholders are in upper case, as in "TID|REGEX".
bool lists_choices(std::string_view option_text) {
  return option_text.find('|') != std::string_view::npos && option_text[0] >= 'a' && option_text[0] <= 'z';
}

}  // namespace

void print_completions(const CLI::App& app, std::span<char*> words) {
  const std::string_view typed = words.back();
  const auto offer = [&](std::string_view candidate, std::string_view description) {
    if (candidate.starts_with(typed)) fmt::print("{}\t{}\n", candidate, take_until(description, '\n'));
  };
  for (const CLI::App* command : app.get_subcommands({})) {
    if (words.size() == 1) offer(command->get_name(), command->get_description());
    if (words.size() == 1 || command->get_name() != words[0]) continue;
    for (const CLI::Option* option : command->get_options()) {
      if (typed.starts_with('-')) {
        for (const std::string& name : option->get_lnames()) offer("--" + name, option->get_description());
        for (const std::string& name : option->get_snames()) offer("-" + name, option->get_description());
      } else if (option->check_name(words[words.size() - 2]) && lists_choices(option->get_option_text())) {
        for (std::string_view rest = option->get_option_text(); !rest.empty();) offer(take_until(rest, '|'), "");
      }
    }
  }
}

}  // namespace unspool::cli
