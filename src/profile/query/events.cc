#include "profile/query/events.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "profile/query/calls.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

std::vector<EventTotal> add_up(const Profile& profile) {
  std::vector<EventTotal> totals;
  totals.reserve(profile.run.events.size());
  for (const Event& event : profile.run.events) totals.push_back({event});
  for (const Sample& sample : profile.samples) {
    totals[sample.event].samples += sample.count;
    totals[sample.event].weight += sample.weight;
  }
  return totals;
}

bool is_empty(const EventTotal& total) { return total.samples == 0 && total.weight == 0; }

// As in "cycles (1,200), page-faults (35)".
std::string list_events(const std::vector<EventTotal>& totals) {
  std::vector<std::string> parts;
  parts.reserve(totals.size());
  for (const EventTotal& total : totals) {
    parts.push_back(fmt::format("{} ({})", printable(total.event.name), with_commas(total.samples)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::vector<EventTotal> list_others(const Run& run) {
  std::vector<EventTotal> others = run.recorded;
  std::erase_if(others, [&](const EventTotal& total) { return std::ranges::count(run.events, total.event) > 0; });
  return others;
}

EventId choose_by_name(const Run& run, const std::vector<EventTotal>& totals, const std::string& wanted,
                       const std::string& name) {
  const std::vector<EventId> named = find_events(run.events, wanted);
  if (named.empty()) throw Failure("'{}' has no event '{}'; its events are: {}", name, wanted, list_events(totals));
  EventId chosen = named[0];
  std::vector<EventTotal> sampled;
  for (const EventId id : named) {
    if (!is_empty(totals[id])) sampled.push_back(totals[chosen = id]);
  }
  if (sampled.size() > 1) {
    throw Failure("--event '{}' means several events of '{}', which cannot be added up; give one of: {}", wanted, name,
                  list_events(sampled));
  }
  return chosen;
}

// Unless they are `usual`, waits are shown only together with CPU time, and only those of the first such event.
std::vector<EventId> choose_by_default(const std::vector<EventTotal>& totals, const std::string& usual) {
  const auto first = std::ranges::min_element(totals, {}, [&](const EventTotal& total) {
    const bool is_other = total.event.name != usual;
    return std::pair(is_empty(total) || (is_other && total.event.is_secondary()), is_other);
  });
  std::vector<EventId> chosen = {static_cast<EventId>(first - totals.begin())};
  if (totals[chosen[0]].event.kind != Event::Kind::cpu_time) return chosen;
  const auto waits = std::ranges::find_if(totals, &Event::is_wait, &EventTotal::event);
  if (waits != totals.end() && !is_empty(*waits)) chosen.push_back(static_cast<EventId>(waits - totals.begin()));
  return chosen;
}

void keep_events(Profile& profile, const std::vector<EventId>& chosen) {
  prepare_trace(profile, chosen[0]);
  std::vector<uint32_t> new_ids(profile.run.events.size(), no_id);
  std::vector<Event> events;
  for (const EventId id : chosen) {
    new_ids[id] = static_cast<uint32_t>(events.size());
    events.push_back(profile.run.events[id]);
  }
  if (std::exchange(profile.run.events, events) == events) return;
  std::erase_if(profile.samples, [&](const Sample& sample) { return new_ids[sample.event] == no_id; });
  for (Sample& sample : profile.samples) sample.event = static_cast<EventId>(new_ids[sample.event]);
}

template <class Row>
uint32_t append(std::vector<Row>& rows, Row row) {
  rows.push_back(std::move(row));
  return static_cast<uint32_t>(rows.size() - 1);
}

void mark_waits(Profile& profile, size_t event) {
  const std::string text = fmt::format("[{}]", profile.run.events[event].name);
  const ModuleId module = append(profile.modules, {ModuleKind::anonymous, text});
  const FunctionId function = append(profile.functions, {module, text});
  const FrameId frame = append(profile.frames, {.module = module, .function = function, .kind = FrameKind::wait});
  std::vector<StackId> marked(profile.stacks.size() + 1, no_id);  // by stack; the last is for none
  for (Sample& sample : profile.samples) {
    if (sample.event != event) continue;
    StackId& stack = sample.stack != no_id ? marked[sample.stack] : marked.back();
    if (stack == no_id) stack = append(profile.stacks, {sample.stack, frame});
    sample.stack = stack;
  }
}

}  // namespace

void select_events(Profile& profile, const std::string& wanted, const std::string& name, const std::string& usual) {
  Run& run = profile.run;
  std::vector<EventTotal> totals = add_up(profile);
  keep_events(profile, wanted.empty() ? choose_by_default(totals, usual)
                                      : std::vector{choose_by_name(run, totals, wanted, name)});
  for (size_t event = 0; event < run.events.size(); ++event) {
    if (run.events[event].is_wait()) mark_waits(profile, event);
  }

  std::erase_if(totals, is_empty);
  run.recorded = std::move(totals);
}

std::optional<std::string> note_on_other_events(const Run& run) {
  if (list_others(run).empty() || run.trace) return std::nullopt;  // a trace's summary tells of them
  return fmt::format("Only {} is shown. {}", run.main_event().name, advise_on_other_events(run));
}

std::string advise_on_other_events(const Run& run) {
  return fmt::format("--event picks another event: {}.", list_events(list_others(run)));
}

std::vector<Event> list_choices_of_event(const Profile& profile) {
  const std::vector<EventTotal> totals = add_up(profile);
  std::vector<Event> choices;
  std::vector<bool> is_shown(totals.size());
  const auto offer = [&](const std::string& usual) {
    const std::vector<EventId> chosen = choose_by_default(totals, usual);
    if (is_shown[chosen[0]]) return;
    choices.push_back(totals[chosen[0]].event);
    for (const EventId id : chosen) is_shown[id] = true;
  };
  offer("");
  for (const EventTotal& total : totals) {
    if (!is_empty(total) && !total.event.is_secondary()) offer(total.event.name);
  }
  for (const EventTotal& total : totals) {
    if (!is_empty(total)) offer(total.event.name);
  }
  return choices;
}

}  // namespace unspool::profile
