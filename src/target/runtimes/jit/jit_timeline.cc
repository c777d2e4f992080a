#include "target/runtimes/jit/jit_timeline.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "binary/demangle.h"

namespace unspool::target::jit {
namespace {

constexpr size_t none = SIZE_MAX;

// The function that was added last at each address. Each key starts a stretch of addresses that lasts until the next.
class CodeMap {
 public:
  size_t find(uint64_t address) const { return std::prev(indexes_.upper_bound(address))->second; }

  void add(const GeneratedFunction& function, size_t index) {
    const uint64_t end = function.start + function.size;
    if (end <= function.start) return;
    const size_t after = find(end);
    indexes_.erase(indexes_.lower_bound(function.start), indexes_.upper_bound(end));
    indexes_[function.start] = index;
    indexes_[end] = after;
  }

 private:
  std::map<uint64_t, size_t> indexes_ = {{0, none}};
};

// For each sighting, the last function at its address whose time `generated` is no later than its time `seen`.
std::vector<size_t> find_latest(std::span<const GeneratedFunction> functions, uint64_t GeneratedFunction::* generated,
                                std::span<const Sighting> sightings, uint64_t Sighting::* seen) {
  std::vector<size_t> order(sightings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return sightings[index].*seen; });
  std::vector<size_t> found(sightings.size());
  CodeMap code;
  size_t next = 0;
  for (const size_t index : order) {
    for (; next < functions.size() && functions[next].*generated <= sightings[index].*seen; ++next)
      code.add(functions[next], next);
    found[index] = code.find(sightings[index].address);
  }
  return found;
}

// Runtimes that compile C++ or Rust give mangled names. In others, '@' and '.' mean nothing special.
std::string shown(std::string_view name) {
  return name.starts_with('_') ? binary::readable_name(name) : std::string(name);
}

}  // namespace

std::vector<Candidates> find_candidates(std::span<const GeneratedFunction> functions,
                                        std::span<const Sighting> sightings) {
  const std::vector<size_t> certain =
      find_latest(functions, &GeneratedFunction::latest_ns, sightings, &Sighting::first_ns);
  const std::vector<size_t> possible =
      find_latest(functions, &GeneratedFunction::earliest_ns, sightings, &Sighting::last_ns);
  CodeMap first_ever;
  CodeMap last_ever;
  for (size_t index = functions.size(); index-- > 0;) first_ever.add(functions[index], index);
  for (size_t index = 0; index < functions.size(); ++index) last_ever.add(functions[index], index);

  // Code that ran before any function is dated to its address shows that the dates are late.
  std::vector<Candidates> candidates(sightings.size());
  for (size_t i = 0; i < sightings.size(); ++i) {
    candidates[i] = {certain[i] != none ? certain[i] : first_ever.find(sightings[i].address),
                     possible[i] != none ? possible[i] : last_ever.find(sightings[i].address)};
  }
  return candidates;
}

std::string name_candidates(std::span<const GeneratedFunction> functions, uint64_t address, Candidates candidates) {
  if (candidates.first == none) return "";
  const std::string_view first = functions[candidates.first].name;
  std::string_view second = first;
  for (size_t index = candidates.first + 1; index <= candidates.last; ++index) {
    const GeneratedFunction& function = functions[index];
    if (address < function.start || address - function.start >= function.size) continue;
    if (function.name == first || function.name == second) continue;
    if (second != first) return shown(first) + " or " + shown(second) + " or others";
    second = function.name;
  }
  return second == first ? shown(first) : shown(first) + " or " + shown(second);
}

}  // namespace unspool::target::jit
