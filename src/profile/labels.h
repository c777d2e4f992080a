#pragma once

// The labels that unspool gives samples, and how to read one.

#include <algorithm>
#include <optional>
#include <string_view>

#include "profile/profile.h"

namespace unspool::profile {

struct KnownLabel {
  std::string_view name;
  Unit unit;
};

constexpr KnownLabel cgroup_label = {"cgroup_id", Unit::count};
// Of a traced call. Calls are listed in the order of their ends.
constexpr KnownLabel traced_label = {"traced", Unit::count};            // its index among the trace's functions
constexpr KnownLabel duration_label = {"duration", Unit::nanoseconds};  // absent if it did not return
constexpr KnownLabel off_cpu_label = {"off_cpu", Unit::nanoseconds};    // blocked or preempted; absent if unknown

class LabelReader {
 public:
  LabelReader(const Profile& profile, KnownLabel label)
      : profile_(profile),
        key_(std::ranges::find(profile.label_keys, label.name, &LabelKey::name) - profile.label_keys.begin()) {}

  // False if no sample has the label.
  bool may_occur() const { return key_ < profile_.label_keys.size(); }

  std::optional<uint64_t> of(const Sample& sample) const {
    for (const Label& label : profile_.labels_of(sample)) {
      if (label.key == key_) return label.value;
    }
    return std::nullopt;
  }

 private:
  const Profile& profile_;
  size_t key_;
};

}  // namespace unspool::profile
