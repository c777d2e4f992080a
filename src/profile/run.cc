#include "profile/run.h"

#include <utility>

#include "support/clock.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

// Stores tell these events from others of their kind by name alone.
constexpr std::string_view runnable_name = "runnable";
constexpr std::string_view waker_name = "waker";
constexpr std::string_view crash_name = "crash";

// "cycles" is in "cycles:ppp", "cycles/period=99/", "cpu_core/cycles,period=99/u" and "cycles#2".
bool is_variant(std::string_view full, std::string_view name) {
  const auto starts_with_name = [&](std::string_view text) {
    return text.starts_with(name) && text.substr(name.size()).find_first_of(":/,#") == 0;
  };
  if (starts_with_name(full)) return true;
  take_until(full, '/');
  return starts_with_name(full);
}

}  // namespace

const char* name_of(Unit unit) {
  switch (unit) {
    case Unit::count: break;
    case Unit::nanoseconds: return "nanoseconds";
    case Unit::bytes: return "bytes";
    case Unit::text: return "text";
  }
  return "count";
}

Event Event::cpu_time(std::string name, uint32_t frequency_hz) {
  return {std::move(name), Kind::cpu_time, Unit::nanoseconds, frequency_hz != 0 ? second / frequency_hz : 0,
          frequency_hz};
}

Event Event::off_cpu(uint32_t frequency_hz) {
  Event event = cpu_time("off-cpu", frequency_hz);
  event.kind = Kind::wait;
  return event;
}

Event Event::runnable(uint32_t frequency_hz) {
  Event event = off_cpu(frequency_hz);
  event.name = runnable_name;
  return event;
}

Event Event::waker(uint32_t frequency_hz) {
  Event event = cpu_time(std::string(waker_name), frequency_hz);
  event.kind = Kind::other;
  return event;
}

Event Event::crash() { return {std::string(crash_name)}; }

bool Event::is_runnable() const { return name == runnable_name; }
bool Event::is_waker() const { return name == waker_name; }
bool Event::is_crash() const { return name == crash_name; }

std::vector<EventId> find_events(const std::vector<Event>& events, std::string_view name) {
  std::vector<EventId> variants;
  for (size_t id = 0; id < events.size(); ++id) {
    if (events[id].name == name) return {static_cast<EventId>(id)};
    if (is_variant(events[id].name, name)) variants.push_back(static_cast<EventId>(id));
  }
  return variants;
}

}  // namespace unspool::profile
