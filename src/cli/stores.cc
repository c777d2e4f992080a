#include "cli/stores.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "agent/central_namer.h"
#include "profile/query/groups.h"
#include "store/agent_file/local_store.h"
#include "store/clickhouse/address.h"
#include "store/clickhouse/clickhouse.h"
#include "store/fleet/totals.h"
#include "support/clock.h"
#include "support/failure.h"

namespace unspool::cli {
namespace {

void name_unfinished_frames(store::Totals& totals, const NameOptions& names) {
  binary::FileFinder finder(names.debug_folders, print_warning);
  const auto place = [](const store::FrameRow& row) { return std::pair(row.module, row.level == store::final); };
  std::ranges::sort(totals.frames, {}, place);
  for (const store::ModuleRow& module : totals.modules) {
    const auto frames = std::ranges::equal_range(totals.frames, std::pair(module.key, false), {}, place);
    if (!frames.empty()) agent::name_frames(module, frames, finder);
  }
}

std::optional<std::string> note_on_unnamed_modules(const store::Totals& totals) {
  constexpr size_t most_shown = 5;
  std::set<uint64_t> keys;
  for (const store::FrameRow& frame : totals.frames) {
    if (frame.level == store::unnamed) keys.insert(frame.module);
  }
  std::vector<std::string_view> names;
  for (const store::ModuleRow& module : totals.modules) {
    const std::string_view name = base_name(module.path);
    if (keys.contains(module.key) && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (names.empty()) return std::nullopt;
  const size_t shown = std::min(names.size(), most_shown);
  return fmt::format("Frames in {}{} have no names yet; 'unspool symbolize' attaches them from debug files.",
                     fmt::join(std::span(names).first(shown), ", "),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

// Also from its folder, as `agent --cgroup` takes it, and without the first slash.
std::string cgroup_path_of(std::string path) {
  for (const std::string_view mount : {"/sys/fs/cgroup/unified", "/sys/fs/cgroup"}) {
    if (store::is_within_cgroup(path, mount)) path.erase(0, mount.size());
  }
  return path.starts_with('/') ? path : '/' + path;
}

}  // namespace

void define_query_options(Command& command, QueryOptions& options, const std::string& prefix) {
  options.prefix = prefix;
  const auto help = [&](const char* text) {
    return prefix.empty() ? std::string("For a store: ") + text : "The same for the base";
  };
  command.time_range(
      prefix, options.since, options.until,
      help("from this time, such as 90m, 16:04, yesterday or 2026-01-31T14:00Z (for a URL, 1h by default)"),
      help("up to this time"));
  command.repeated("--" + prefix + "where", "KEY=VALUE", options.where,
                   help("only this host, executable, cgroup, container, pod, unit or label; may be repeated"));
}

QueryOptions with_defaults(QueryOptions base, const QueryOptions& profile) {
  if (!base.since && !base.until) std::tie(base.since, base.until) = std::tie(profile.since, profile.until);
  base.by = profile.by;
  std::set<std::string> keys;
  for (const std::string& condition : base.where) keys.insert(split_label(condition, "--base-where").first);
  for (const std::string& condition : profile.where) {
    if (!keys.contains(split_label(condition, "--where").first)) base.where.push_back(condition);
  }
  return base;
}

bool has_own_instances(const QueryOptions& side, const QueryOptions& other) {
  const auto instances = [](const QueryOptions& options) {
    std::set<std::string> conditions;
    for (const std::string& condition : options.where) {
      if (condition.starts_with("container=") || condition.starts_with("pod=")) conditions.insert(condition);
    }
    return conditions;
  };
  return !instances(side).empty() && instances(side) != instances(other);
}

std::pair<std::string, std::string> split_label(const std::string& text, const char* option) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos)
    throw Failure("{} '{}' is not KEY=VALUE, such as service=shop", option, text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::unique_ptr<store::Store> open_store(const std::string& path, bool to_write) {
  using Access = store::Database::Access;
  if (store::is_url(path)) {
    store::check_password_route(path, print_warning);
    return store::ClickHouse::open(path);
  }
  if (!store::LocalStore::is_store(path)) return nullptr;
  return std::make_unique<store::LocalStore>(path, to_write ? Access::write : Access::read, print_warning);
}

store::Query make_query(const QueryOptions& options, const std::string& path) {
  constexpr uint32_t hour = 3600;
  const uint32_t end = options.until.value_or(now_ns(CLOCK_REALTIME) / second);
  store::Query query = {options.since.value_or(store::is_url(path) ? end - std::min(end, hour) : 0),
                        options.until.value_or(UINT32_MAX)};
  if (query.from >= query.to)
    throw Failure("--{0}since, {1}, is not before --{0}until, {2}", options.prefix, local_time(query.from),
                  local_time(query.to));
  for (const std::string& condition : options.where) {
    auto [key, value] = split_label(condition, "--where");
    if (key == "cgroup" && value.empty())
      throw Failure("--{}where cgroup= has no path; write cgroup=/ for all", options.prefix);
    query.where[key].push_back(key == "cgroup" ? cgroup_path_of(value) : std::move(value));
  }
  if (!profile::can_group_by({}, options.by)) query.by = options.by;
  return query;
}

std::string local_time(uint32_t unix_time) { return fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::localtime(unix_time)); }

std::string describe(const store::Query& query) {
  std::string text;
  if (query.from != 0) text += " since " + local_time(query.from);
  if (query.to != UINT32_MAX) text += " until " + local_time(query.to);
  for (const auto& [key, values] : query.where) text += fmt::format(", {}={}", key, fmt::join(values, " or "));
  return text;
}

profile::Profile read_store(store::Store& store, const std::string& path, const QueryOptions& options,
                            const NameOptions& names) {
  const store::Query query = make_query(options, path);
  store::Totals totals = store.add_up(query);
  if (totals.counts.empty()) {
    const char* cause = totals.watches.all.empty() ? ", as no window starts in that time" : ", as all was idle";
    throw Failure("{} holds no samples{}{}; 'unspool store' lists what it has", store.name(), describe(query),
                  query.where.empty() && !describe(query).empty() ? cause : "");
  }
  if (!store::is_url(path) || !names.debug_folders.empty()) name_unfinished_frames(totals, names);
  const std::optional<std::string> note = note_on_unnamed_modules(totals);
  profile::Profile profile = store::make_profile(std::move(totals), query);
  // So that the refusal to group by a label which no sample has can name the others.
  if (!query.by.empty() && profile.label_keys.empty()) {
    std::set<std::string> keys;
    for (const store::Holding& holding : store.list(query)) keys.insert(holding.key);
    for (const std::string& key : keys) profile.label_keys.push_back({key, profile::Unit::text});
  }
  profile.run.target = store.name() + describe(query);
  if (note) profile.run.notes.push_back(*note);
  return profile;
}

}  // namespace unspool::cli
