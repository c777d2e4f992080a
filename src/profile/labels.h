#pragma once

// The labels that unspool gives samples, and how to read one.

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "profile/profile.h"

namespace unspool::profile {

struct KnownLabel {
  std::string_view name;
  Unit unit;
};

constexpr KnownLabel cgroup_label = {"cgroup_id", Unit::count};
constexpr KnownLabel system_call_label = {"syscall", Unit::text};  // of a wait
constexpr KnownLabel futex_label = {"futex", Unit::text};          // its address in hex; of a wait and of a waker
constexpr KnownLabel waiter_label = {"waiter_pid", Unit::count};   // of a waker, if the futex is another process's
constexpr KnownLabel allocator_label = {"allocator", Unit::text};  // "malloc" or "mmap"
// Of a traced call. Calls are listed in the order of their ends.
constexpr KnownLabel traced_label = {"traced", Unit::count};              // its index among the trace's functions
constexpr KnownLabel duration_label = {"duration", Unit::nanoseconds};    // absent if it did not return
constexpr KnownLabel off_cpu_label = {"off_cpu", Unit::nanoseconds};      // blocked or preempted; absent if unknown
constexpr KnownLabel preempted_label = {"preempted", Unit::nanoseconds};  // the part of that; absent if there is none
// Of a call and of the samples within it. Each of those has the labels of the innermost slow call.
constexpr KnownLabel call_label = {"call", Unit::count};  // from 1, in the order of their ends; only with samples
constexpr KnownLabel goroutine_label = {"goroutine", Unit::count};  // the address of its g, which later ones reuse
// By KeptValue::argument. They are signed.
constexpr std::array<KnownLabel, KeptValue::last_argument + 1> value_labels = {{{"return", Unit::count},
                                                                                {"arg1", Unit::count},
                                                                                {"arg2", Unit::count},
                                                                                {"arg3", Unit::count},
                                                                                {"arg4", Unit::count},
                                                                                {"arg5", Unit::count},
                                                                                {"arg6", Unit::count}}};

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
