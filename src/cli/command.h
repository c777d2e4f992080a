#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace unspool::cli {

constexpr int exit_success = 0;
constexpr int exit_finding = 1;
constexpr int exit_failure = 2;

// CLI11 gives a meaning to words such as "[a,b]", "++" and a subcommand's name, even after "--". So each word after
// "--" reaches it behind this character, which no real argument can hold.
constexpr char verbatim_mark = '\0';

using Text = const std::string&;

// Where an option's value goes: a variable of its type, of a narrower one, or an optional.
template <class Value>
struct Variable {
  template <class Type>
  Variable(Type& variable) : set([&variable](Value value) { variable = static_cast<Type>(std::move(value)); }) {}

  std::function<void(Value)> set;
};

// Declares one subcommand's options. It keeps CLI11, which is slow to compile, to two source files.
// A name without dashes is positional.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(app) {}

  void examples(const std::string& text);
  void flag(Text names, bool& value, Text help);
  // A flag that may have a value after "=".
  void flag_with_text(Text name, Text placeholder, Text usual, std::optional<std::string>& value, Text help);
  void text(Text names, Text placeholder, const Variable<std::string>& value, Text help);
  void choice(Text names, const std::vector<std::string>& choices, std::string& value, Text help);
  void number(Text names, Text placeholder, const Variable<uint64_t>& value, uint64_t least, uint64_t most, Text help);
  // Takes ids with commas or white space between them, as pgrep and pidof print them, each time that it is given.
  void pids(Text names, std::vector<pid_t>& values, Text help);
  // Takes "5", "1.5s", "250ms", "2m" and the like. A bare number is seconds.
  void duration(Text names, const Variable<uint64_t>& nanoseconds, Text help);
  // The same, where a bare number would more likely be meant as something shorter.
  void threshold(Text names, const Variable<uint64_t>& nanoseconds, Text help);
  // The same for a time since some start, which may be 0.
  void moment(Text names, const Variable<uint64_t>& nanoseconds, Text help);
  // --PREFIXsince and --PREFIXuntil, which take times as people type them. Gives Unix seconds.
  void time_range(Text prefix, std::optional<uint32_t>& since, std::optional<uint32_t>& until, Text since_help,
                  Text until_help);
  void address(Text names, std::optional<uint64_t>& value, Text help);
  // Takes any number of values each time that it is given. Those that run on past "--" go to `rest`.
  void texts(Text names, Text placeholder, std::vector<std::string>& values, std::vector<std::string>& rest, Text help);
  // Takes one value each time that it is given.
  void repeated(Text names, Text placeholder, std::vector<std::string>& values, Text help);
  void list(Text names, std::vector<std::string>& values, Text help);

 private:
  CLI::App& app_;
};

// Does the subcommand's job once its options are parsed, and returns the exit status.
using Action = std::function<int()>;

Action define_agent(Command command);
Action define_check(Command command);
Action define_convert(Command command);
Action define_record(Command command);
Action define_report(Command command);
Action define_stack(Command command);
Action define_store(Command command);
Action define_symbolize(Command command);
Action define_tables(Command command);
Action define_trace(Command command);
Action define_verify(Command command);

}  // namespace unspool::cli
