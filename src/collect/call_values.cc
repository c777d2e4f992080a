#include "collect/call_values.h"

#include <algorithm>

#include "sources/probes/calling_convention.h"
#include "sources/probes/probe_roles.h"

namespace unspool::collect {
namespace {

// The rest of the register may hold anything.
uint64_t narrow(uint64_t word, const profile::KeptValue& value) {
  const unsigned unused = 64 - value.bits;
  const uint64_t at_top = word << unused;
  return value.is_signed ? static_cast<uint64_t>(static_cast<int64_t>(at_top) >> unused) : at_top >> unused;
}

}  // namespace

std::optional<CallValues> CallValues::at_entry(const sources::Sampled& entry) {
  using sources::probes::calling_convention;
  const sources::ProbeHit& hit = entry.probe.value();
  if ((hit.roles & role_hides_values) != 0) return std::nullopt;
  CallValues values;
  std::ranges::transform(hit.goroutine != 0 ? calling_convention.go_arguments : calling_convention.arguments,
                         values.arguments_.begin(), [&](uint8_t number) { return entry.user.registers[number]; });
  return values;
}

void CallValues::add_labels(std::span<const profile::KeptValue> kept, std::optional<uint64_t> result,
                            profile::Builder& builder, std::vector<profile::Label>& labels) const {
  for (const profile::KeptValue& value : kept) {
    if (const std::optional<uint64_t> word = value.argument != 0 ? arguments_[value.argument - 1] : result)
      labels.push_back(builder.label(profile::value_labels[value.argument], narrow(*word, value)));
  }
}

}  // namespace unspool::collect
