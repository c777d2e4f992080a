#include "store/fleet/query.h"

#include <algorithm>

namespace unspool::store {
namespace {

const std::string* own_label(const SampleRow& row, std::string_view key) {
  if (key == "host") return &row.host;
  const auto found = std::ranges::find(row.label_keys, key);
  return found == row.label_keys.end() ? nullptr : &row.label_values[found - row.label_keys.begin()];
}

}  // namespace

// As `docker ps` shortens an id, and as systemctl takes a service's name.
bool is_called(std::string_view key, const std::string& value, const std::string& wanted) {
  if (key == "cgroup") return is_within_cgroup(value, wanted);
  constexpr size_t short_id = 12;
  constexpr size_t whole_id = 64;
  if (key == "container" && value.size() == whole_id && wanted.size() >= short_id) return value.starts_with(wanted);
  return value == wanted || (key == "unit" && value == wanted + ".service");
}

bool is_of_cgroup(std::string_view key) { return key == "cgroup" || std::ranges::count(CgroupLabels::keys, key) > 0; }

bool cgroup_matches(const std::string& path, const CgroupLabels& labels, std::string_view key,
                    const std::vector<std::string>& values) {
  const std::string& value = key == "cgroup" ? path : *labels.find(key);
  return std::ranges::any_of(
      values, [&](const std::string& wanted) { return !value.empty() && is_called(key, value, wanted); });
}

std::optional<std::string> RowLabels::find(const SampleRow& row, std::string_view key) {
  std::optional<std::string> found;
  for_each(row, [&](std::string_view its_key, const std::string& value) {
    if (its_key == key) found = value;
  });
  return found;
}

void RowLabels::for_each(const SampleRow& row, const std::function<void(std::string_view, const std::string&)>& take) {
  take("host", row.host);
  take("executable", row.executable);
  take("cgroup", row.cgroup);
  for (size_t i = 0; i < row.label_keys.size(); ++i) take(row.label_keys[i], row.label_values[i]);
  const CgroupLabels& labels = of_cgroup(row.cgroup);
  for (const std::string_view key : CgroupLabels::keys) {
    if (const std::string& value = *labels.find(key); !value.empty() && own_label(row, key) == nullptr)
      take(key, value);
  }
}

bool RowLabels::agent_matches(const SampleRow& row, const Query& query) {
  return std::ranges::all_of(query.where, [&](const auto& condition) {
    const std::string* value = own_label(row, condition.first);
    return value != nullptr ? std::ranges::count(condition.second, *value) > 0 : is_of_process(condition.first);
  });
}

bool RowLabels::process_matches(const SampleRow& row, const Query& query) {
  return std::ranges::all_of(query.where, [&](const auto& condition) {
    const auto& [key, values] = condition;
    if (key == "executable") return std::ranges::count(values, row.executable) > 0;
    return !is_of_cgroup(key) || own_label(row, key) != nullptr ||
           cgroup_matches(row.cgroup, of_cgroup(row.cgroup), key, values);
  });
}

}  // namespace unspool::store
