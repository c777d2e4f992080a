#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "symbols/file_finder.h"
#include "trace/import_follower.h"
#include "trace/pattern.h"
#include "trace/prober.h"
#include "trace/process_code.h"
#include "trace/sites.h"

namespace unspool::trace {

// Works out the probes that a process needs. A function is known by its name, whichever modules and clones have it.
class Planner {
 public:
  Planner(const std::vector<std::string>& patterns, const std::vector<std::string>& debug_folders);

  // They are at no more than `capacity` addresses. Throws Failure if the patterns cannot be met.
  std::vector<Probe> plan(const ProcessCode& code, size_t capacity);

  const std::vector<std::string>& function_names() const { return names_; }
  Detail least_detail() const { return least_detail_; }
  std::vector<const Pattern*> unmatched_patterns() const;
  const std::set<std::string>& notes() const { return notes_; }
  symbols::FileFinder& files() { return files_; }

 private:
  struct ModulePlan {
    ModulePlan(process::Binary& binary, const std::optional<symbols::ElfFile>& debug)
        : debug_file(debug), finder(binary, debug ? debug->sections : SectionTable()) {}

    std::optional<symbols::ElfFile> debug_file;
    SiteFinder finder;
    std::map<uint32_t, std::set<uint64_t>> entries;  // by function
    std::map<std::pair<uint32_t, Detail>, Sites> sites;
  };

  using Matches = std::map<uint64_t, const symbols::Symbol*>;  // by start

  ModulePlan* plan_of(const ProcessCode& code, const LoadedModule& module);
  std::vector<Probe> probes_of(const ProcessCode& code, Detail detail);
  std::vector<Probe> follow_imports(const ProcessCode& code, const std::vector<Probe>& probes, size_t capacity);
  static Matches match_name(const Pattern& pattern, const std::vector<symbols::Symbol>& symbols);
  void add_function(const Pattern& pattern, const symbols::Symbol& symbol, const ProcessCode& code,
                    const LoadedModule& module, ModulePlan& plan);
  void add_address(const Pattern& pattern, const LoadedModule& module, ModulePlan& plan);
  uint32_t function_named(const std::string& name, const Pattern& pattern);

  std::vector<Pattern> patterns_;
  std::set<std::string> notes_;
  symbols::FileFinder files_;
  ImportFollower imports_;
  std::set<const Pattern*> matched_;
  std::vector<std::string> names_;
  std::map<const process::Module*, std::optional<ModulePlan>> modules_;  // nothing where no pattern matches
  Detail least_detail_ = Detail::through_tail_calls;
};

}  // namespace unspool::trace
