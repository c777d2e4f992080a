#include "support/numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

namespace unspool {
namespace {

// Each unit is `step` times the one before.
std::string in_suitable_unit(uint64_t amount, double step, std::initializer_list<const char*> units) {
  const char* const* unit = units.begin();
  auto value = static_cast<double>(amount);
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  const int decimals = value < 9.995 ? 2 : (value < 99.95 ? 1 : 0);
  return fmt::format("{:.{}f} {}", value, unit == units.begin() ? 0 : decimals, *unit);
}

}  // namespace

std::string with_commas(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

double share(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string percent(uint64_t part, uint64_t whole) {
  const double points = whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
  if (part > 0 && points < 0.05) return "<0.1%";
  return fmt::format("{:.1f}%", part < whole ? std::min(points, 99.9) : points);
}

std::string count_of(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string short_time(uint64_t nanoseconds) { return in_suitable_unit(nanoseconds, 1000, {"ns", "us", "ms", "s"}); }

std::string short_size(uint64_t bytes) { return in_suitable_unit(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB"}); }

}  // namespace unspool
