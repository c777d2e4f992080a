#include "profile/query/groups.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "profile/labels.h"
#include "profile/query/baseline.h"
#include "profile/query/scale.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

// A name as its text and its numbers in turn. A number within a word, as in "C2 CompilerThread", counts as text.
struct NumberedName {
  explicit NumberedName(const std::string& name) {
    static const RE2 number(R"((|.*?[^[:alnum:]])(\d+)|(.*?)(\d+)$)", RE2::Latin1);
    re2::StringPiece rest(name);
    for (std::string text, digits, last_text, last_digits;
         RE2::Consume(&rest, number, &text, &digits, &last_text, &last_digits);) {
      texts.push_back(text + last_text);
      numbers.push_back(digits + last_digits);
    }
    texts.emplace_back(rest.begin(), rest.end());
  }

  std::vector<std::string> texts;
  std::vector<std::string> numbers;
};

// A program's digits are part of its name. It may be a link, as python3 is to python3.11, or a script. In a store,
// threads have no ids and stand for programs.
bool is_named_after_program(const Thread& thread) {
  return thread.tid == 0 || base_name(thread.executable).starts_with(thread.name) ||
         thread.command.find("/" + thread.name) != std::string::npos;
}

// Gives each sample a row of its thread in the group `name_of(side, key_of(sample))`.
template <class KeyOf, class NameOf>
void split_threads(Profile& profile, KeyOf key_of, NameOf name_of) {
  const Run* run = &profile.run;
  for (const std::span<Sample> samples : both_sides(profile)) {
    std::map<std::pair<ThreadId, decltype(key_of(Sample()))>, ThreadId> rows;
    for (Sample& sample : samples) {
      const auto [row, is_new] = rows.try_emplace({sample.thread, key_of(sample)}, profile.threads.size());
      if (is_new) {
        Thread thread = profile.threads[sample.thread];
        thread.group = name_of(*run, row->first.second);
        profile.threads.push_back(std::move(thread));
      }
      sample.thread = row->second;
    }
    if (profile.base) run = &profile.base->run;
  }
}

// A process that runs several programs in turn is a group for each. Without a command line, it goes by the name of its
// main thread, or else of its program.
void group_by_process(Profile& profile) {
  std::map<std::pair<uint32_t, std::string_view>, std::string_view> main_names;
  for (const Thread& thread : profile.threads) {
    if (thread.tid == thread.pid && thread.pid != 0) main_names[{thread.pid, thread.executable}] = thread.name;
  }
  for (Thread& thread : profile.threads) {
    std::string_view title = thread.command;
    if (title.empty()) title = main_names[{thread.pid, thread.executable}];
    if (title.empty()) title = thread.executable.empty() ? thread.name : base_name(thread.executable);
    thread.group = profile.base || thread.pid == 0 ? std::string(title) : fmt::format("{} {}", thread.pid, title);
  }
}

// A wait counts for the code that has entered the kernel.
void group_by_module(Profile& profile) {
  const auto module_of = [&](const Sample& sample) {
    ModuleId module = no_id;
    bool is_wait = false;
    for (StackId stack = sample.stack; stack != no_id; stack = profile.stacks[stack].callers) {
      const Frame& frame = profile.frames[profile.stacks[stack].frame];
      if (frame.kind == FrameKind::wait) {
        is_wait = true;
        continue;
      }
      module = frame.module;
      if (!is_wait || frame.kind != FrameKind::kernel) break;
    }
    return module;
  };
  split_threads(profile, module_of, [&](const Run& /*run*/, ModuleId module) {
    return module != no_id ? base_name(profile.modules[module].path) : "[unknown]";
  });
}

void group_by_label(Profile& profile, const std::string& name) {
  const auto key = std::ranges::find(profile.label_keys, name, &LabelKey::name);
  const LabelReader reader(profile, {key->name, key->unit});
  const auto text_of = [&](const Run& run, uint64_t value) {
    if (key->unit == Unit::text) return profile.strings[value];
    if (name == traced_label.name && run.trace && value < run.trace->functions.size())
      return run.trace->functions[value].name;
    return key->unit == Unit::count ? std::to_string(static_cast<int64_t>(value)) : weight_text(value, key->unit);
  };
  split_threads(
      profile, [&](const Sample& sample) { return reader.of(sample); },
      [&](const Run& run, std::optional<uint64_t> value) {
        return value ? fmt::format("{}={}", name, text_of(run, *value)) : fmt::format("[no {}]", name);
      });
}

std::vector<std::string> list_groupings(const Profile& profile) {
  std::vector<std::string> choices = {"thread", "process", "module", no_grouping};
  for (const LabelKey& key : profile.label_keys) choices.push_back(key.name);
  return choices;
}

}  // namespace

bool can_group_by(const Profile& profile, const std::string& by) {
  return std::ranges::count(list_groupings(profile), by) > 0;
}

void group_samples(Profile& profile, const std::string& by) {
  if (!can_group_by(profile, by)) {
    throw Failure("cannot group by '{}': the samples have no such label; use --by {}", printable(by),
                  printable(fmt::format("{}", fmt::join(list_groupings(profile), "|"))));
  }
  profile.grouped_by = by;
  if (by == "thread") {
    for (Thread& thread : profile.threads) thread.group = profile.base ? thread.name : name_with_id(thread);
  } else if (by == "process") {
    group_by_process(profile);
  } else if (by == "module") {
    group_by_module(profile);
  } else if (by != no_grouping) {
    group_by_label(profile, by);
  }
}

void pool_threads(Profile& profile) {
  std::vector<std::string> pools = find_thread_pools(profile);
  for (ThreadId id = 0; id < pools.size(); ++id) profile.threads[id].group = std::move(pools[id]);
}

// Numbers that are the same throughout a pool stay in its name.
std::vector<std::string> find_thread_pools(const Profile& profile) {
  std::set<std::string_view> distinct;
  for (const Thread& thread : profile.threads) {
    if (!is_named_after_program(thread)) distinct.insert(thread.name);
  }
  std::map<std::vector<std::string>, std::vector<std::string>> numbers_by_texts;
  std::map<std::string_view, decltype(numbers_by_texts)::const_iterator> pool_of;
  for (const std::string_view name : distinct) {
    const NumberedName parts{std::string(name)};
    const auto pool = numbers_by_texts.try_emplace(parts.texts, parts.numbers).first;
    for (size_t i = 0; i < parts.numbers.size(); ++i) {
      if (pool->second[i] != parts.numbers[i]) pool->second[i] = "*";
    }
    pool_of[name] = pool;
  }

  std::vector<std::string> pools;
  for (const Thread& thread : profile.threads) {
    std::string& pool = pools.emplace_back();
    if (is_named_after_program(thread)) continue;
    const auto& [texts, numbers] = *pool_of[thread.name];
    for (size_t i = 0; i < numbers.size(); ++i) pool += texts[i] + numbers[i];
    pool += texts.back();
    if (pool == thread.name) pool.clear();
  }
  return pools;
}

std::string name_with_id(const Thread& thread) {
  return thread.tid != 0 ? fmt::format("{} ({})", thread.name, thread.tid) : thread.name;
}

std::string_view thread_name_of(std::string_view program) {
  constexpr size_t longest = 15;
  return base_name(program).substr(0, longest);
}

std::vector<Group> find_groups(const Profile& profile, FrameNames& names) {
  if (!has_groups(profile)) return {};
  std::map<NameId, Counts> by_name;
  const Sides sides = Sides::of(profile);
  for (const Sample& sample : sides.now) by_name[names.of_group(sample.thread)].now += {sample.weight, sample.weight};
  for (const Sample& sample : sides.base) by_name[names.of_group(sample.thread)].base += {sample.weight, sample.weight};
  std::vector<Group> groups;
  groups.reserve(by_name.size());
  for (const auto& [name, counts] : by_name) groups.push_back({name, counts});
  const Shares shares(profile);
  std::ranges::sort(groups, [&](const Group& a, const Group& b) {
    return std::forward_as_tuple(shares.rank(b.counts, &Tally::total), names[a.name].text) <
           std::forward_as_tuple(shares.rank(a.counts, &Tally::total), names[b.name].text);
  });
  return groups;
}

Selection select_group(const Profile& profile, FrameNames& names, NameId group) {
  return {profile, Sides::of(profile),
          [&](const Sample& sample, const Run& /*run*/) { return names.of_group(sample.thread) == group; }};
}

}  // namespace unspool::profile
