#include "sources/perf/event_names.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "sources/perf/tracepoints.h"
#include "support/failure.h"
#include "support/spelling.h"
#include "support/text.h"

namespace unspool::sources {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_events = 512;

struct Builtin {
  std::string name;
  uint32_t type = 0;
  uint64_t config = 0;
};

// An event's usual name comes before its others.
std::vector<Builtin> list_builtins() {
  std::vector<Builtin> all;
  const auto add = [&](uint32_t type, std::initializer_list<std::string_view> names_by_config) {
    uint64_t config = 0;
    for (std::string_view names : names_by_config) {
      while (!names.empty()) all.push_back({std::string(take_until(names, ' ')), type, config});
      ++config;
    }
  };
  add(PERF_TYPE_SOFTWARE,
      {"cpu-clock", "task-clock", "page-faults faults", "context-switches cs", "cpu-migrations migrations",
       "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy", "", "cgroup-switches"});
  add(PERF_TYPE_HARDWARE,
      {"cycles cpu-cycles", "instructions", "cache-references", "cache-misses", "branches branch-instructions",
       "branch-misses", "bus-cycles", "stalled-cycles-frontend idle-cycles-frontend",
       "stalled-cycles-backend idle-cycles-backend", "ref-cycles"});
  constexpr std::array caches = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
  constexpr std::array accesses = {"loads", "stores", "prefetches"};
  constexpr std::array misses = {"load-misses", "store-misses", "prefetch-misses"};
  for (uint64_t cache = 0; cache < caches.size(); ++cache) {
    for (uint64_t operation = 0; operation < accesses.size(); ++operation) {
      const uint64_t config = cache | operation << 8;
      all.push_back({fmt::format("{}-{}", caches[cache], accesses[operation]), PERF_TYPE_HW_CACHE, config});
      all.push_back({fmt::format("{}-{}", caches[cache], misses[operation]), PERF_TYPE_HW_CACHE, config | 1 << 16});
    }
  }
  return all;
}

const std::vector<Builtin>& builtins() {
  static const std::vector<Builtin> all = list_builtins();
  return all;
}

std::optional<uint64_t> parse_number(std::string_view text, int base = 10) {
  if (text.starts_with("0x")) return parse_number(text.substr(2), 16);
  uint64_t number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && rest == text.end() ? std::optional(number) : std::nullopt;
}

std::string_view trimmed(std::string_view text) {
  constexpr const char* blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// Commas between slashes separate one event's terms instead.
std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> names(1);
  for (const char letter : list) {
    if (letter == ',' && std::ranges::count(names.back(), '/') % 2 == 0) {
      names.emplace_back();
    } else {
      names.back() += letter;
    }
  }
  for (std::string& name : names) name = std::string(trimmed(name));
  return names;
}

// One event as it was typed: NAME[:MODIFIERS], or NAME/TERMS/[MODIFIERS], where NAME may also be a PMU.
class EventParser {
 public:
  EventParser(std::string text, fs::path pmus) : text_(std::move(text)), pmus_(std::move(pmus)), event_{text_} {}

  // A pattern of tracepoints gives several.
  std::vector<NamedEvent> parse() {
    if (text_.empty()) throw Failure("-e has an empty name; give events such as page-faults,cycles");
    if (text_.find_first_of("{}") != std::string::npos) fail("groups are not supported; list its events with commas");
    std::string_view rest = text_;
    std::string name(take_until(rest, '/'));
    const bool has_terms = name.size() < text_.size();
    if (has_terms && std::ranges::count(text_, '/') != 2) fail("its terms must stand between two slashes");
    const std::string_view terms = take_until(rest, '/');
    if (const size_t colon = name.rfind(':'); !has_terms && colon != std::string::npos) {
      if (name.find(':') < colon || select_by_name(name.substr(0, colon))) {
        rest = std::string_view(text_).substr(colon + 1);
        name.resize(colon);
      }
    }
    const bool is_tracepoint = name.find(':') != std::string::npos;
    if (!is_tracepoint && !(has_terms && select_pmu(name)) && !select_by_name(name)) fail_as_unknown(name, {});
    apply_terms(terms);
    apply_modifiers(rest);
    return is_tracepoint ? find_tracepoints(name) : std::vector{event_};
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw Failure("cannot use the event '{}': {}", printable(text_), printable(cause));
  }

  std::optional<std::string> read_of_pmu(const char* folder, std::string_view name) const {
    return pmu_.empty() ? std::nullopt : read_file(pmu_ / folder / name);
  }

  bool select_pmu(const std::string& name) {
    const std::optional<std::string> type = read_file(pmus_ / name / "type");
    if (!type) return false;
    pmu_ = pmus_ / name;
    event_.attributes.type = static_cast<uint32_t>(parse_number(trimmed(*type)).value_or(0));
    return true;
  }

  // As pairs of a PMU and a name.
  std::set<std::pair<std::string, std::string>> list_aliases() const {
    std::set<std::pair<std::string, std::string>> aliases;
    std::error_code ignored;
    for (const fs::path& pmu : fs::directory_iterator(pmus_, ignored)) {
      for (const fs::path& alias : fs::directory_iterator(pmu / "events", ignored)) {
        if (!alias.has_extension()) aliases.emplace(pmu.filename(), alias.filename());
      }
    }
    return aliases;
  }

  bool select_by_name(const std::string& name) {
    for (const Builtin& builtin : builtins()) {
      if (strcasecmp(builtin.name.c_str(), name.c_str()) != 0) continue;
      event_.attributes.type = builtin.type;
      event_.attributes.config = builtin.config;
      return true;
    }
    if (const auto raw = name.starts_with('r') ? parse_number(name.substr(1), 16) : std::nullopt) {
      event_.attributes.type = PERF_TYPE_RAW;
      event_.attributes.config = *raw;
      return true;
    }
    for (const auto& [pmu, alias] : list_aliases()) {
      if (alias != name || !select_pmu(pmu)) continue;
      apply_terms(alias);
      return true;
    }
    return false;
  }

  // A format is like "config:0-7,32-35".
  void set_field(std::string_view term, std::string_view format, uint64_t value) {
    perf_event_attr& attributes = event_.attributes;
    const std::string_view field = take_until(format, ':');
    __u64& word =
        field == "config" ? attributes.config : (field == "config1" ? attributes.config1 : attributes.config2);
    if (field != "config" && field != "config1" && field != "config2") fail(fmt::format("'{}' is not supported", term));
    while (!format.empty()) {
      std::string_view range = take_until(format, ',');
      const uint64_t first = take_number(range);
      const uint64_t last = std::min<uint64_t>(range.empty() ? first : take_number(range), 63);
      for (uint64_t bit = first; bit <= last; ++bit, value >>= 1) word = (word & ~(1ULL << bit)) | (value & 1) << bit;
    }
    if (value != 0) fail(fmt::format("the value of '{}' is too large", term));
  }

  void apply_terms(std::string_view terms, bool is_of_alias = false) {
    while (!terms.empty()) {
      std::string_view text = trimmed(take_until(terms, ','));
      const std::string_view term = take_until(text, '=');
      if (term == "name" && !text.empty()) {
        event_.name = text;
        continue;
      }
      const std::optional<uint64_t> value = text.empty() ? 1 : parse_number(text);
      if (!value) fail(fmt::format("'{}' is not a number", text));
      if (term == "period" || term == "freq") {
        if (*value == 0 || *value >> 63 != 0) fail(fmt::format("its {} is out of range", term));
        event_.attributes.freq = term == "freq";
        event_.attributes.sample_period = *value;
      } else if (term.starts_with("config")) {
        set_field(term, std::string(term) + ":0-63", *value);
      } else if (const std::optional<std::string> format = read_of_pmu("format", term)) {
        set_field(term, trimmed(*format), *value);
      } else if (const std::optional<std::string> alias = read_of_pmu("events", term); alias && !is_of_alias) {
        apply_terms(trimmed(*alias), true);
      } else {
        fail(fmt::format("it has no term '{}'", term));
      }
    }
  }

  void apply_modifiers(std::string_view modifiers) {
    if (modifiers.starts_with(':')) modifiers.remove_prefix(1);
    const auto precision = std::ranges::count(modifiers, 'p');
    if (modifiers.find_first_not_of("ukp") != std::string_view::npos || precision > 3)
      fail(fmt::format("'{}' is not made of the modifiers u, k, and p up to three times", modifiers));
    event_.wants_user = modifiers.find('u') != std::string_view::npos;
    event_.wants_kernel = modifiers.find('k') != std::string_view::npos;
    event_.attributes.precise_ip = precision & 3;
  }

  std::vector<NamedEvent> find_tracepoints(const std::string& pattern) const {
    const Tracepoints tracepoints;
    std::vector<NamedEvent> events;
    for (const std::string& name : tracepoints.names()) {
      if (fnmatch(pattern.c_str(), name.c_str(), 0) != 0) continue;
      NamedEvent& event = events.emplace_back(event_);
      if (event.name == text_) event.name.replace(0, pattern.size(), name);
      event.attributes.type = PERF_TYPE_TRACEPOINT;
      event.attributes.config = tracepoints.id_of(name);
    }
    if (events.empty()) fail_as_unknown(pattern, tracepoints.names());
    return events;
  }

  // A tracepoint is also suggested for its name without its group.
  [[noreturn]] void fail_as_unknown(const std::string& typed, std::vector<std::string> known) const {
    constexpr size_t most_suggested = 5;
    try {
      if (known.empty()) known = Tracepoints().names();
    } catch (const Failure&) {
      known.clear();
    }
    for (const Builtin& builtin : builtins()) known.push_back(builtin.name);
    for (const auto& [pmu, alias] : list_aliases()) known.push_back(alias);
    const auto without_group = [](std::string_view name) { return name.substr(name.find(':') + 1); };
    std::set<std::pair<size_t, std::string_view>> near;
    for (const std::string& name : known) {
      const size_t distance =
          std::min(edit_distance(typed, name), 1 + edit_distance(without_group(typed), without_group(name)));
      const bool is_part = without_group(typed).size() > 3 && name.find(without_group(typed)) != std::string::npos;
      if (distance <= max_edit_distance(typed) || is_part) near.emplace(distance, name);
    }
    std::vector<std::string_view> names;
    for (const auto& [distance, name] : near) {
      if (names.size() < most_suggested && distance <= near.begin()->first + 2) names.push_back(name);
    }
    throw Failure("there is no event '{}'; {}", printable(typed),
                  names.empty() ? "try page-faults, cycles or a tracepoint such as sched:sched_switch"
                                : fmt::format("did you mean {}?", fmt::join(names, ", ")));
  }

  const std::string text_;
  const fs::path pmus_;
  fs::path pmu_;
  NamedEvent event_;
};

}  // namespace

WantedEvents parse_events(const SamplingOptions& options, const std::string& pmus) {
  WantedEvents wanted = {.has_cpu_time = options.events.empty() || options.off_cpu};
  for (const std::string& list : options.events) {
    for (const std::string& text : split_list(list)) {
      if (text == "cpu-clock" && options.period == 0) {
        wanted.has_cpu_time = true;
        continue;
      }
      for (NamedEvent& event : EventParser(text, pmus).parse()) {
        if (event.attributes.sample_period == 0) event.attributes.sample_period = options.period;
        if (std::ranges::count(wanted.counters, event.name, &NamedEvent::name) == 0)
          wanted.counters.push_back(std::move(event));
      }
    }
  }
  if (wanted.counters.size() > most_events)
    throw Failure("-e names {} events, and the limit is {}", wanted.counters.size(), most_events);
  return wanted;
}

const char* find_event_name(uint32_t type, uint64_t config) {
  const auto found = std::ranges::find_if(
      builtins(), [&](const Builtin& builtin) { return builtin.type == type && builtin.config == config; });
  return found != builtins().end() ? found->name.c_str() : nullptr;
}

}  // namespace unspool::sources
