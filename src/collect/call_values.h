#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "profile/builder.h"
#include "sources/event.h"

namespace unspool::collect {

// The integers that a traced call was given.
class CallValues {
 public:
  // Nothing if that entry hides them.
  static std::optional<CallValues> at_entry(const sources::Sampled& entry);

  // `result` is the register of the return value, if the call has returned.
  void add_labels(std::span<const profile::KeptValue> kept, std::optional<uint64_t> result, profile::Builder& builder,
                  std::vector<profile::Label>& labels) const;

 private:
  std::array<uint64_t, profile::KeptValue::last_argument> arguments_ = {};
};

}  // namespace unspool::collect
