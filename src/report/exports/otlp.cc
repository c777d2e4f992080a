// OpenTelemetry's profiles: one for each event of each process.

#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "profile/otlp/message.h"
#include "profile/query/groups.h"
#include "report/formats.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::report {
namespace {

// What samples with the same attributes share.
struct Context {
  EventId event = 0;
  ThreadId thread = 0;
  std::vector<std::pair<LabelKeyId, uint64_t>> text_labels;

  auto operator<=>(const Context&) const = default;
};

using Sums = std::map<std::pair<StackId, Ending>, Sample>;

std::map<Context, Sums> add_up(const Profile& profile) {
  std::map<Context, Sums> sums;
  for (const Sample& sample : profile.samples) {
    Context context = {sample.event, sample.thread};
    for (const auto& [key, value] : profile.labels_of(sample)) {
      if (profile.label_keys[key].unit == Unit::text) context.text_labels.emplace_back(key, value);
    }
    const auto [sum, is_new] = sums[context].try_emplace({sample.stack, sample.ending}, sample);
    if (is_new) continue;
    sum->second.count += sample.count;
    sum->second.weight += sample.weight;
  }
  return sums;
}

// Those whose samples do not all weigh their count of periods lose their period.
std::vector<Event> events_with_exact_periods(const Profile& profile) {
  std::vector<Event> events = profile.run.events;
  for (const Sample& sample : profile.samples) {
    if (Event& event = events[sample.event]; sample.weight != sample.count * event.period) event.period = 0;
  }
  return events;
}

struct Description {
  otlp::Attributes resource;
  otlp::Attributes of_samples;
};

Description describe(const Profile& profile, const Context& context, const otlp::Resources& resources) {
  const Thread& thread = profile.threads[context.thread];
  std::map<std::string, std::string> labels = profile.run.agent_labels;
  for (const auto& [key, value] : context.text_labels) labels[profile.label_keys[key].name] = profile.strings[value];
  Description description;
  if (has_groups(profile) && !labels.contains(profile.grouped_by) && !thread.group.empty())
    description.of_samples["group"] = thread.group;

  // In a store, a thread stands for an executable, and labels say where that ran.
  if (thread.tid == 0) {
    labels["executable"] = thread.name;
    description.resource = resources.of(labels);
    return description;
  }
  description.resource = resources.of({{"executable", std::string(base_name(thread.executable))}});
  description.resource["process.pid"] = int64_t{thread.pid};
  if (!thread.executable.empty()) description.resource["process.executable.path"] = thread.executable;
  description.of_samples.insert(labels.begin(), labels.end());
  if (profile.grouped_by != no_grouping) {
    description.of_samples["thread.name"] = thread.name;
    description.of_samples["thread.id"] = int64_t{thread.tid};
  }
  return description;
}

}  // namespace

void print_otlp(std::span<const Profile> views, std::FILE* out, const Options& /*options*/) {
  if (isatty(fileno(out)) != 0) throw Failure("OTLP's format is binary; name a file for it, as in -o profile.otlp");
  const otlp::Resources resources;
  otlp::Message message;
  std::set<std::string> written;  // waits come with each view of CPU time
  for (const Profile& profile : views) {
    const std::vector<Event> events = events_with_exact_periods(profile);
    message.read_from(profile);
    for (const auto& [context, sums] : add_up(profile)) {
      if (written.contains(events[context.event].name)) continue;
      const auto [resource, of_samples] = describe(profile, context, resources);
      message.start_series(
          {resource, events[context.event], profile.run.sampled_from_unix_ns(), profile.run.duration_ns}, of_samples);
      for (const auto& [stack, sum] : sums) message.add(sum);
    }
    for (const Event& event : events) written.insert(event.name);
  }
  put(out, message.bytes());
}

}  // namespace unspool::report
