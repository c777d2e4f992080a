#include "cli/command.h"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <ctime>
#include <string_view>
#include <utility>

#include "cli/quantities.h"
#include "store/fleet/time_range.h"
#include "support/clock.h"

namespace unspool::cli {
namespace {

uint64_t parse_between(Text names, const std::string& text, uint64_t least, uint64_t most) {
  const std::optional<uint64_t> number = parse_number(text, 10);
  if (!number || *number < least || *number > most)
    throw CLI::ValidationError(names, fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  return *number;
}

CLI::Option* add_time(CLI::App& app, Text names, const Variable<uint64_t>& nanoseconds, double least_ns, Text help) {
  const auto parse = [=](const std::string& text) {
    constexpr double longest_ns = 1e18;  // so that it can be added to any clock
    const std::optional<double> time = parse_time(text);
    if (!time || *time < least_ns) {
      throw CLI::ValidationError(names, fmt::format("'{}' is not a time such as 250ms, 10s or 2m", text));
    }
    if (*time >= longest_ns)
      throw CLI::ValidationError(names, fmt::format("'{}' is too long; give at most 11000d", text));
    nanoseconds.set(static_cast<uint64_t>(*time));
  };
  return app.add_option_function<std::string>(names, parse, help)->option_text("TIME");
}

std::string unmarked(const std::string& word) { return word.substr(word.starts_with(verbatim_mark) ? 1 : 0); }

}  // namespace

void Command::examples(const std::string& text) { app_.footer("Examples:\n" + text); }

void Command::flag(Text names, bool& value, Text help) { app_.add_flag(names, value, help); }

void Command::flag_with_text(Text name, Text placeholder, Text usual, std::optional<std::string>& value, Text help) {
  app_.add_flag(fmt::format("{}{{{}}}", name, usual), help)
      ->each([&value](const std::string& text) { value = text; })
      ->option_text(fmt::format("[={}]", placeholder));
}

void Command::text(Text names, Text placeholder, const Variable<std::string>& value, Text help) {
  const auto keep = [=](const std::string& word) { value.set(unmarked(word)); };
  app_.add_option_function<std::string>(names, keep, help)->option_text(placeholder);
}

void Command::choice(Text names, const std::vector<std::string>& choices, std::string& value, Text help) {
  app_.add_option(names, value, help)
      ->check(CLI::IsMember(choices))
      ->option_text(fmt::format("{}", fmt::join(choices, "|")));
}

void Command::number(Text names, Text placeholder, const Variable<uint64_t>& value, uint64_t least, uint64_t most,
                     Text help) {
  const auto parse = [=](const std::string& text) { value.set(parse_between(names, text, least, most)); };
  app_.add_option_function<std::string>(names, parse, help)->option_text(placeholder);
}

void Command::pids(Text names, std::vector<pid_t>& values, Text help) {
  const auto parse = [=, &values](const std::string& text) {
    constexpr const char* separators = ", \t\r\n";
    size_t start = text.find_first_not_of(separators);
    if (start == std::string::npos) throw CLI::ValidationError(names, fmt::format("'{}' names no process", text));
    while (start != std::string::npos) {
      const size_t end = text.find_first_of(separators, start);
      values.push_back(static_cast<pid_t>(parse_between(names, text.substr(start, end - start), 1, INT32_MAX)));
      start = text.find_first_not_of(separators, end);
    }
  };
  app_.add_option_function<std::string>(names, parse, help)->trigger_on_parse()->option_text("PID,...");
}

void Command::duration(Text names, const Variable<uint64_t>& nanoseconds, Text help) {
  add_time(app_, names, nanoseconds, 1, help);
}

void Command::threshold(Text names, const Variable<uint64_t>& nanoseconds, Text help) {
  add_time(app_, names, nanoseconds, 1, help)->check([](const std::string& text) {
    const bool is_bare = !text.empty() && text.find_first_not_of("0123456789.") == std::string::npos;
    return is_bare ? fmt::format("'{0}' needs a unit, as in {0}us or {0}ms", text) : "";
  });
}

void Command::moment(Text names, const Variable<uint64_t>& nanoseconds, Text help) {
  add_time(app_, names, nanoseconds, 0, help);
}

void Command::time_range(Text prefix, std::optional<uint32_t>& since, std::optional<uint32_t>& until, Text since_help,
                         Text until_help) {
  // CLI11 calls this once it has all the words, for each end that is given.
  const auto parse = [&app = app_, prefix, &since, &until](const std::string& /*text*/) {
    // One moment for all options, so that a base which ends "1h" ago meets a profile which starts then.
    static const auto now = static_cast<uint32_t>(now_ns(CLOCK_REALTIME) / second);
    const auto typed = [&](const char* end) {
      const std::string name = "--" + prefix + end;
      const CLI::results_t& words = app.get_option(name)->results();
      return store::TypedEnd{name, words.empty() ? std::nullopt : std::optional(unmarked(words.back()))};
    };
    const store::TimeRange range = store::parse_time_range(typed("since"), typed("until"), now);
    since = range.since;
    until = range.until;
  };
  app_.add_option_function<std::string>("--" + prefix + "since", parse, since_help)->option_text("TIME");
  app_.add_option_function<std::string>("--" + prefix + "until", parse, until_help)->option_text("TIME");
}

void Command::address(Text names, std::optional<uint64_t>& value, Text help) {
  const auto parse = [=, &value](const std::string& text) {
    value = parse_number(std::string_view(text).substr(text.starts_with("0x") ? 2 : 0), 16);
    if (!value) throw CLI::ValidationError(names, fmt::format("'{}' is not an address in hex", text));
  };
  app_.add_option_function<std::string>(names, parse, help)->option_text("ADDRESS");
}

void Command::texts(Text names, Text placeholder, std::vector<std::string>& values, std::vector<std::string>& rest,
                    Text help) {
  const auto keep = [&values, &rest](const CLI::results_t& words) {
    for (const std::string& word : words) (word.starts_with(verbatim_mark) ? rest : values).push_back(unmarked(word));
    return true;
  };
  app_.add_option(names, keep, help)->expected(1, -1)->allow_extra_args()->take_all()->option_text(placeholder);
}

void Command::repeated(Text names, Text placeholder, std::vector<std::string>& values, Text help) {
  const auto keep = [&values](const std::string& word) { values.push_back(unmarked(word)); };
  app_.add_option_function<std::string>(names, keep, help)->trigger_on_parse()->option_text(placeholder);
}

void Command::list(Text names, std::vector<std::string>& values, Text help) {
  const auto keep = [&values](const CLI::results_t& words) {
    for (const std::string& word : words) values.push_back(unmarked(word));
    return true;
  };
  app_.add_option(names, keep, help)->expected(1, -1)->allow_extra_args()->option_text("...");
}

}  // namespace unspool::cli
