#include "profile/query/pairing.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "profile/query/groups.h"
#include "profile/query/renumbering.h"
#include "profile/query/runtime_frames.h"
#include "profile/query/source_pairing.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

std::string_view file_name_of(const Profile& profile, ModuleId module) {
  return base_name(profile.modules[module].path);
}

// The files of `profile` whose names `other` lacks.
std::vector<ModuleId> find_unpaired(const Profile& profile, const Profile& other) {
  std::set<std::string_view> paired;
  for (const Module& module : other.modules) paired.insert(base_name(module.path));
  std::vector<ModuleId> unpaired;
  for (ModuleId id = 0; id < profile.modules.size(); ++id) {
    const Module& module = profile.modules[id];
    if (module.kind == ModuleKind::file && !module.path.starts_with('[') &&
        paired.insert(base_name(module.path)).second)
      unpaired.push_back(id);
  }
  return unpaired;
}

// By file name, without those that every program has.
std::map<std::string_view, std::set<std::string_view>> list_functions(const Profile& profile) {
  std::map<std::string_view, std::set<std::string_view>> names;
  for (const Function& function : profile.functions) {
    if (function.name != "_start" && function.name != "main")
      names[file_name_of(profile, function.module)].insert(function.name);
  }
  return names;
}

std::string without_digits(std::string_view name) {
  std::string rest(name);
  std::erase_if(rest, [](char letter) { return letter >= '0' && letter <= '9'; });
  return rest;
}

// Of the program that has the most weight.
std::string_view main_program(const Profile& profile) {
  std::vector<uint64_t> by_thread(profile.threads.size());
  for (const Sample& sample : profile.samples) by_thread[sample.thread] += sample.weight;
  std::map<std::string_view, uint64_t> by_program = {{"", 0}};
  for (ThreadId id = 0; id < by_thread.size(); ++id)
    by_program[base_name(profile.threads[id].executable)] += by_thread[id];
  return std::ranges::max_element(by_program, {}, [](const auto& entry) { return entry.second; })->first;
}

// From each file name of the base to the profile's path. The likeliest pairs are taken first: one build, then files
// that share the most functions, then two versions of a library, then the two main programs.
std::map<std::string, std::string> pair_files(const Profile& profile, const Profile& base) {
  const std::vector<ModuleId> added = find_unpaired(profile, base);
  const std::vector<ModuleId> removed = find_unpaired(base, profile);
  if (added.empty() || removed.empty()) return {};
  auto functions = list_functions(profile);
  auto base_functions = list_functions(base);
  const std::pair programs = {main_program(profile), main_program(base)};

  using Likeness = std::tuple<bool, size_t, bool, bool>;
  std::vector<std::tuple<Likeness, ModuleId, ModuleId>> candidates;
  for (const ModuleId now : added) {
    for (const ModuleId before : removed) {
      const std::pair names = {file_name_of(profile, now), file_name_of(base, before)};
      const auto& [few, many] = std::minmax(functions[names.first], base_functions[names.second],
                                            [](const auto& a, const auto& b) { return a.size() < b.size(); });
      const size_t shared =
          std::ranges::count_if(few, [&all = many](std::string_view name) { return all.contains(name); });
      const std::string& build = profile.modules[now].build_id;
      const Likeness likeness = {!build.empty() && build == base.modules[before].build_id,
                                 2 * shared >= few.size() ? shared : 0,
                                 without_digits(names.first) == without_digits(names.second), names == programs};
      if (likeness != Likeness()) candidates.emplace_back(likeness, now, before);
    }
  }
  std::ranges::sort(candidates, std::greater());
  std::map<std::string, std::string> paths;
  std::set<ModuleId> taken;
  for (const auto& [likeness, now, before] : candidates) {
    if (!taken.contains(now) && paths.emplace(file_name_of(base, before), profile.modules[now].path).second)
      taken.insert(now);
  }
  return paths;
}

// `path` is that of the same file in the other profile.
void rename_file(Profile& base, const std::string& old_name, const std::string& path) {
  const std::string_view new_name = base_name(path);
  const auto replace = [&](std::string& text) {
    if (const size_t at = text.find(old_name); at != std::string::npos) text.replace(at, old_name.size(), new_name);
  };
  for (Function& function : base.functions) {
    if (function.name.starts_with(old_name + "+0x")) replace(function.name);
  }
  for (Module& module : base.modules) {
    if (base_name(module.path) == old_name) module.path = path;
  }
  for (Thread& thread : base.threads) {
    if (thread.name == old_name) thread.name = thread.tid != 0 ? thread_name_of(path) : new_name;
    if (thread.name == thread_name_of(old_name)) thread.name = thread_name_of(path);
    if (base_name(thread.executable) != old_name) continue;
    thread.executable = path;
    replace(thread.command);
  }
  base.run.notes.push_back(fmt::format("Its {} is compared with {}, and shown by that name.", old_name, new_name));
}

// An edit further up in a file moves all the lines of a function alike. The file may have a new name too.
void move_lines(const Profile& profile, Profile& base) {
  std::map<std::pair<std::string_view, std::string_view>, const Function*> declared;  // null if there are several
  for (const Function& function : profile.functions) {
    if (function.file == no_id || function.line == 0 || is_managed(profile.modules[function.module])) continue;
    const Function*& known =
        declared.try_emplace({file_name_of(profile, function.module), function.name}, &function).first->second;
    if (known != nullptr &&
        (known->line != function.line || profile.files[known->file] != profile.files[function.file]))
      known = nullptr;
  }
  std::vector<Function> before = base.functions;
  pair_managed_functions(profile, base);
  std::unordered_map<FileId, FileId> copied_files;
  for (Function& function : base.functions) {
    const auto found = declared.find({file_name_of(base, function.module), function.name});
    if (found == declared.end() || found->second == nullptr || function.file == no_id || function.line == 0) continue;
    const auto [file, is_new] = copied_files.try_emplace(found->second->file, base.files.size());
    if (is_new) base.files.push_back(profile.files[file->first]);
    function.file = file->second;
    function.line = found->second->line;
  }
  for (SourceLocation& location : base.locations) {
    const Function& old = before[location.function];
    if (location.file != old.file) continue;
    location.file = base.functions[location.function].file;
    if (location.line >= old.line && location.line != 0)
      location.line += base.functions[location.function].line - old.line;
  }
}

}  // namespace

void pair_with(const Profile& profile, Profile& base) {
  for (const auto& [old_name, path] : pair_files(profile, base)) rename_file(base, old_name, path);
  renumber_lambdas(profile, base);
  move_lines(profile, base);
}

}  // namespace unspool::profile
