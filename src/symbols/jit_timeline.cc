#include "symbols/jit_timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "binary/demangle.h"

namespace unspool::symbols {
namespace {

// Each key starts a stretch of addresses that lasts until the next.
class CodeMap {
 public:
  std::string_view find(uint64_t address) const { return std::prev(names_.upper_bound(address))->second; }

  void add(const GeneratedFunction& function) {
    const uint64_t end = function.start + function.size;
    if (end <= function.start) return;
    const std::string_view after = find(end);
    names_.erase(names_.lower_bound(function.start), names_.upper_bound(end));
    names_[function.start] = function.name;
    names_[end] = after;
  }

 private:
  std::map<uint64_t, std::string_view> names_ = {{0, ""}};
};

// Runtimes that compile C++ or Rust give mangled names. In others, '@' and '.' mean nothing special.
std::string shown(std::string_view name) {
  return name.starts_with('_') ? binary::readable_name(name) : std::string(name);
}

}  // namespace

std::vector<std::string> name_sightings(std::span<const GeneratedFunction> functions,
                                        std::span<const Sighting> sightings) {
  enum class Kind : uint8_t { generated, seen_first, seen_last };
  std::vector<std::tuple<uint64_t, Kind, size_t>> events;
  events.reserve(functions.size() + 2 * sightings.size());
  for (size_t i = 0; i < functions.size(); ++i) events.emplace_back(functions[i].time_ns, Kind::generated, i);
  for (size_t i = 0; i < sightings.size(); ++i) {
    events.emplace_back(sightings[i].first_ns, Kind::seen_first, i);
    events.emplace_back(sightings[i].last_ns, Kind::seen_last, i);
  }
  std::ranges::sort(events);

  CodeMap code;
  std::vector<std::string_view> first(sightings.size());
  std::vector<std::string_view> last(sightings.size());
  for (const auto& [time_ns, kind, index] : events) {
    if (kind == Kind::generated) {
      code.add(functions[index]);
    } else {
      (kind == Kind::seen_first ? first : last)[index] = code.find(sightings[index].address);
    }
  }

  std::vector<std::string> names(sightings.size());
  for (size_t i = 0; i < sightings.size(); ++i) {
    // Some runtimes tell of code only after it has begun to run.
    names[i] = shown(last[i].empty() ? code.find(sightings[i].address) : last[i]);
    if (!first[i].empty() && first[i] != last[i]) names[i] = fmt::format("{} or {}", shown(first[i]), names[i]);
  }
  return names;
}

}  // namespace unspool::symbols
