#pragma once

// Which rows of a store count, and the labels by which they are chosen.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "store/fleet/cgroup_labels.h"
#include "store/fleet/rows.h"

namespace unspool::store {

// The windows that start in [from, to) and have, for every key, one of its values. Keys and values may hold any bytes.
struct Query {
  uint32_t from = 0;
  uint32_t to = UINT32_MAX;
  std::map<std::string, std::vector<std::string>> where;
  std::string by;  // samples with different values of this label are kept apart
};

// Whether the label is "cgroup", or is read from it unless the agent was given one with that key.
bool is_of_cgroup(std::string_view key);

// Whether the label can differ between the processes of one agent.
inline bool is_of_process(std::string_view key) { return key == "executable" || is_of_cgroup(key); }

// Whether a condition that wants this for the key holds for a label's value.
bool is_called(std::string_view key, const std::string& value, const std::string& wanted);

// Whether a condition on a label of the cgroup holds for this cgroup.
bool cgroup_matches(const std::string& path, const CgroupLabels& labels, std::string_view key,
                    const std::vector<std::string>& values);

// The labels of rows: the columns "host", "executable" and "cgroup", the agent's own, and those of the cgroup's path.
class RowLabels {
 public:
  std::optional<std::string> find(const SampleRow& row, std::string_view key);
  void for_each(const SampleRow& row, const std::function<void(std::string_view key, const std::string& value)>& take);

  // Whether the row's agent meets the conditions, and whether its processes do too.
  static bool agent_matches(const SampleRow& row, const Query& query);
  bool process_matches(const SampleRow& row, const Query& query);

 private:
  const CgroupLabels& of_cgroup(const std::string& path) { return cgroups_.try_emplace(path, path).first->second; }

  std::unordered_map<std::string, CgroupLabels> cgroups_;
};

}  // namespace unspool::store
