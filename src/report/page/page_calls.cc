#include "report/page/page_calls.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "profile/duration_buckets.h"
#include "profile/query/calls.h"
#include "report/page/packed_numbers.h"

namespace unspool::report {
namespace {

constexpr size_t most_exact = 20;  // as many as web/trace_panel.js lists

uint64_t zero_or_one_more(std::optional<uint64_t> number) { return number ? *number + 1 : 0; }

}  // namespace

void write_calls(JsonWriter& json, const Profile& profile, const PageTimeline& timeline,
                 std::span<const uint32_t> nodes) {
  const auto group_of = [&](const Call& call) { return std::pair(timeline.slot_of(*call.sample), call.function); };
  const auto bucket_of = [&](const Call& call) {
    return std::pair(group_of(call), call.duration_ns ? duration_bucket_of(*call.duration_ns) : no_id);
  };
  std::vector<Call> calls = find_calls(profile);
  std::ranges::sort(calls, {}, [&](const Call& call) {
    return std::tuple(group_of(call), ~zero_or_one_more(call.duration_ns), call.sample);
  });

  PackedNumbers packed;
  size_t rows = 0;
  size_t last_slot = 0;
  for (auto first = calls.begin(), group = first; first != calls.end(); ++rows) {
    if (group_of(*first) != group_of(*group)) group = first;
    const bool is_exact = first->duration_ns && std::cmp_less(first - group, most_exact);
    const auto differs = [&](const Call& call) { return bucket_of(call) != bucket_of(*first); };
    const auto end = is_exact ? first + 1 : std::find_if(first, calls.end(), differs);
    const size_t slot = timeline.slot_of(*first->sample);
    packed.add(slot - std::exchange(last_slot, slot));
    packed.add(first->function);
    packed.add((zero_or_one_more(first->duration_ns) + zero_or_one_more(end[-1].duration_ns)) / 2);
    packed.add(is_exact ? 0 : static_cast<uint64_t>(end - first));
    if (is_exact) {
      packed.add(nodes[static_cast<size_t>(first->sample - profile.samples.data())]);
      packed.add(profile.threads[first->sample->thread].tid);
      packed.add(zero_or_one_more(first->off_cpu_ns));
    }
    first = end;
  }
  json.fields("call_count", rows, "calls", packed.finish());
}

}  // namespace unspool::report
