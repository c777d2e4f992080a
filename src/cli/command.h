#pragma once

#include <cstdint>
#include <functional>
#include <memory>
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

// Declares one subcommand's options. It keeps CLI11, which is slow to compile, to two source files.
// A name without dashes is positional.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(app) {}

  void examples(const std::string& text);
  void flag(const std::string& names, bool& value, const std::string& help);
  void text(const std::string& names, const std::string& placeholder, std::string& value, const std::string& help);
  void text(const std::string& names, const std::string& placeholder, std::optional<std::string>& value,
            const std::string& help);
  void choice(const std::string& names, const std::vector<std::string>& choices, std::string& value,
              const std::string& help);
  void number(const std::string& names, const std::string& placeholder, uint64_t& value, uint64_t least, uint64_t most,
              const std::string& help);
  // Takes "5", "1.5s", "250ms", "2m" and the like. A bare number is seconds.
  void duration(const std::string& names, std::optional<uint64_t>& nanoseconds, const std::string& help);
  // The same, where a bare number would more likely be meant as something shorter.
  void threshold(const std::string& names, std::optional<uint64_t>& nanoseconds, const std::string& help);
  // The same for a time since some start, which may be 0.
  void moment(const std::string& names, std::optional<uint64_t>& nanoseconds, const std::string& help);
  // Takes a duration before now, or a date and time, which is local unless it ends in Z. Gives Unix seconds.
  void past_time(const std::string& names, std::optional<uint32_t>& seconds, const std::string& help);
  void address(const std::string& names, std::optional<uint64_t>& value, const std::string& help);
  // Takes any number of values each time that it is given. Those that run on past "--" go to `rest`.
  void texts(const std::string& names, const std::string& placeholder, std::vector<std::string>& values,
             std::vector<std::string>& rest, const std::string& help);
  // Takes one value each time that it is given.
  void repeated(const std::string& names, const std::string& placeholder, std::vector<std::string>& values,
                const std::string& help);
  void list(const std::string& names, std::vector<std::string>& values, const std::string& help);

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
