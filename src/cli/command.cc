#include "cli/command.h"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <string_view>
#include <utility>

#include "support/clock.h"

namespace unspool::cli {
namespace {

// In nanoseconds.
std::optional<double> parse_time(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 8> units = {
      {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}}};
  double amount = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), amount);
  if (error != std::errc() || !std::isfinite(amount) || amount < 0) return std::nullopt;
  for (const auto& [unit, scale] : units) {
    if (std::string_view(rest, text.end()) == unit) return amount * scale;
  }
  return std::nullopt;
}

CLI::Option* add_time(CLI::App& app, const std::string& names, std::optional<uint64_t>& nanoseconds, double least_ns,
                      const std::string& help) {
  const auto parse = [=, &nanoseconds](const std::string& text) {
    constexpr double longest_ns = 1e18;  // so that it can be added to any clock
    const std::optional<double> time = parse_time(text);
    if (!time || *time < least_ns) {
      throw CLI::ValidationError(names, fmt::format("'{}' is not a time such as 250ms, 10s or 2m", text));
    }
    if (*time >= longest_ns)
      throw CLI::ValidationError(names, fmt::format("'{}' is too long; give at most 11000d", text));
    nanoseconds = static_cast<uint64_t>(*time);
  };
  return app.add_option_function<std::string>(names, parse, help)->option_text("TIME");
}

std::optional<uint32_t> parse_date(const std::string& text) {
  for (const char* format :
       {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    std::tm parts = {.tm_isdst = -1};
    const char* rest = strptime(text.c_str(), format, &parts);
    if (rest == nullptr || (*rest != '\0' && std::string_view(rest) != "Z")) continue;
    const int day = parts.tm_mday;
    const std::time_t time = *rest == 'Z' ? timegm(&parts) : mktime(&parts);
    if (time >= 0 && time < UINT32_MAX && parts.tm_mday == day) return time;
  }
  return std::nullopt;
}

std::string unmarked(const std::string& word) { return word.substr(word.starts_with(verbatim_mark) ? 1 : 0); }

}  // namespace

void Command::examples(const std::string& text) { app_.footer("Examples:\n" + text); }

void Command::flag(const std::string& names, bool& value, const std::string& help) {
  app_.add_flag(names, value, help);
}

void Command::text(const std::string& names, const std::string& placeholder, std::string& value,
                   const std::string& help) {
  const auto keep = [&value](const std::string& word) { value = unmarked(word); };
  app_.add_option_function<std::string>(names, keep, help)->option_text(placeholder);
}

void Command::text(const std::string& names, const std::string& placeholder, std::optional<std::string>& value,
                   const std::string& help) {
  const auto keep = [&value](const std::string& word) { value = unmarked(word); };
  app_.add_option_function<std::string>(names, keep, help)->option_text(placeholder);
}

void Command::choice(const std::string& names, const std::vector<std::string>& choices, std::string& value,
                     const std::string& help) {
  app_.add_option(names, value, help)
      ->check(CLI::IsMember(choices))
      ->option_text(fmt::format("{}", fmt::join(choices, "|")));
}

void Command::number(const std::string& names, const std::string& placeholder, uint64_t& value, uint64_t least,
                     uint64_t most, const std::string& help) {
  const auto parse = [=, &value](const std::string& text) {
    const char* end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || rest != end || value < least || value > most) {
      throw CLI::ValidationError(names, fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
    }
  };
  app_.add_option_function<std::string>(names, parse, help)->option_text(placeholder);
}

void Command::duration(const std::string& names, std::optional<uint64_t>& nanoseconds, const std::string& help) {
  add_time(app_, names, nanoseconds, 1, help);
}

void Command::threshold(const std::string& names, std::optional<uint64_t>& nanoseconds, const std::string& help) {
  add_time(app_, names, nanoseconds, 1, help)->check([](const std::string& text) {
    const bool is_bare = !text.empty() && text.find_first_not_of("0123456789.") == std::string::npos;
    return is_bare ? fmt::format("'{0}' needs a unit, as in {0}us or {0}ms", text) : "";
  });
}

void Command::moment(const std::string& names, std::optional<uint64_t>& nanoseconds, const std::string& help) {
  add_time(app_, names, nanoseconds, 0, help);
}

void Command::past_time(const std::string& names, std::optional<uint32_t>& seconds, const std::string& help) {
  const auto parse = [=, &seconds](const std::string& text) {
    const auto now = static_cast<double>(now_ns(CLOCK_REALTIME));
    const std::optional<double> ago = parse_time(text);
    seconds = ago ? static_cast<uint32_t>(std::max(now - *ago, 0.0) / 1e9) : parse_date(text);
    if (!seconds) {
      throw CLI::ValidationError(names, fmt::format("'{}' is not a time such as 30m, 2d or 2026-01-31T14:00", text));
    }
  };
  app_.add_option_function<std::string>(names, parse, help)->option_text("TIME");
}

void Command::address(const std::string& names, std::optional<uint64_t>& value, const std::string& help) {
  const auto parse = [=, &value](const std::string& text) {
    const char* end = text.data() + text.size();
    const auto [rest, error] =
        std::from_chars(text.data() + (text.starts_with("0x") ? 2 : 0), end, value.emplace(), 16);
    if (error != std::errc() || rest != end) {
      throw CLI::ValidationError(names, fmt::format("'{}' is not an address in hex", text));
    }
  };
  app_.add_option_function<std::string>(names, parse, help)->option_text("ADDRESS");
}

void Command::texts(const std::string& names, const std::string& placeholder, std::vector<std::string>& values,
                    std::vector<std::string>& rest, const std::string& help) {
  const auto keep = [&values, &rest](const CLI::results_t& words) {
    for (const std::string& word : words) (word.starts_with(verbatim_mark) ? rest : values).push_back(unmarked(word));
    return true;
  };
  app_.add_option(names, keep, help)->expected(1, -1)->allow_extra_args()->take_all()->option_text(placeholder);
}

void Command::repeated(const std::string& names, const std::string& placeholder, std::vector<std::string>& values,
                       const std::string& help) {
  const auto keep = [&values](const std::string& word) { values.push_back(unmarked(word)); };
  app_.add_option_function<std::string>(names, keep, help)->trigger_on_parse()->option_text(placeholder);
}

void Command::list(const std::string& names, std::vector<std::string>& values, const std::string& help) {
  const auto keep = [&values](const CLI::results_t& words) {
    for (const std::string& word : words) values.push_back(unmarked(word));
    return true;
  };
  app_.add_option(names, keep, help)->expected(1, -1)->allow_extra_args()->option_text("...");
}

}  // namespace unspool::cli
