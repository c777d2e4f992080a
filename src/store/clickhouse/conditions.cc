#include "store/clickhouse/conditions.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "store/clickhouse/schema.h"
#include "store/clickhouse/select.h"

namespace unspool::store {
namespace {

constexpr uint32_t hour = 3600;
constexpr const char* never = "time < 0";  // PREWHERE takes no constant

std::string is_among(const std::string& column, const std::vector<std::string>& values) {
  std::vector<std::string> texts(values.size());
  std::ranges::transform(values, texts.begin(), sql_string);
  return values.empty() ? never : fmt::format("{} IN ({})", column, fmt::join(texts, ", "));
}

std::string has_label(const std::string& key) { return fmt::format("has(label_keys, {})", sql_string(key)); }

std::map<std::string, CgroupLabels> list_cgroups(Connection& connection, const std::string& condition, bool has_waits) {
  std::map<std::string, CgroupLabels> cgroups;
  for (const Table* table : {&samples_table, &waits_table}) {
    if (table == &waits_table && !has_waits) continue;
    for_each_row<Single<std::string>>(
        connection, fmt::format("SELECT DISTINCT cgroup FROM {} WHERE {}", connection.table(table->name), condition),
        {}, [&](const Single<std::string>& path) { cgroups.try_emplace(path.value, path.value); });
  }
  return cgroups;
}

}  // namespace

// The hours are in the words of the sorting key, so that the index is used.
Conditions::Conditions(Connection& connection, const Query& query, bool has_waits)
    : hours(fmt::format("intDiv(time, {0}) >= {1} AND intDiv(time, {0}) <= {2}", hour, query.from / hour,
                        (std::max(query.to, 1U) - 1) / hour)),
      agents(fmt::format("{} AND time >= {} AND time < {}", hours, query.from, query.to)) {
  for (const auto& [key, values] : query.where) {
    const std::string is_met = is_among(fmt::format("label_values[indexOf(label_keys, {})]", sql_string(key)), values);
    if (key == "host") {
      agents += " AND " + is_among(key, values);
    } else if (key == "executable") {
      processes += " AND " + is_among(key, values);
    } else if (!is_of_cgroup(key)) {
      agents += fmt::format(" AND {} AND {}", has_label(key), is_met);
    } else if (key != "cgroup") {
      agents += fmt::format(" AND (NOT {} OR {})", has_label(key), is_met);
    }
  }
  if (std::ranges::none_of(query.where, [](const auto& condition) { return is_of_cgroup(condition.first); })) return;

  const std::map<std::string, CgroupLabels> cgroups = list_cgroups(connection, all(), has_waits);
  for (const auto& [key, values] : query.where) {
    if (!is_of_cgroup(key)) continue;
    std::vector<std::string> paths;
    for (const auto& [path, labels] : cgroups) {
      if (cgroup_matches(path, labels, key, values)) paths.push_back(path);
    }
    if (!paths.empty()) tables.push_back(sent_table("wanted_by_" + key, "cgroup String", paths));
    const std::string is_met = paths.empty() ? never : "cgroup IN wanted_by_" + key;
    processes += key == "cgroup" ? " AND " + is_met : fmt::format(" AND ({} OR {})", has_label(key), is_met);
  }
}

}  // namespace unspool::store
