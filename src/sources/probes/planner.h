#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "binary/file_finder.h"
#include "sources/probes/matches.h"
#include "sources/probes/pattern.h"
#include "sources/probes/prober.h"
#include "sources/probes/process_code.h"
#include "sources/probes/sites.h"
#include "sources/probes/value_passing.h"
#include "target/module_store.h"

namespace unspool::sources::probes {

// Works out the probes that a process needs. A function is known by its name, whichever modules and clones have it.
class Planner {
 public:
  // `uprobe_advice` follows the advice to name fewer functions.
  Planner(const std::vector<std::string>& patterns, const std::vector<std::string>& debug_folders,
          std::string uprobe_advice, bool keeps_values);

  // The most detail that the capacity allows, with the hooks. Throws Failure if the patterns cannot be met.
  std::vector<Probe> plan(const ProcessCode& code, Capacity capacity);

  // The probes that tell when the process needs others.
  std::vector<Probe> hooks_of(const ProcessCode& code, Capacity capacity);

  // Nothing unless the address is known to start an instruction in a file.
  std::optional<Probe> probe_for_return(const ProcessCode& code, uint64_t address, uint32_t function);

  // For the call that returns there. Nothing if it always enters the function, since the entry's probe then serves.
  std::optional<Probe> probe_for_call(const ProcessCode& code, uint64_t return_address, uint32_t function);

  const std::vector<std::string>& function_names() const { return names_; }
  bool has_times() const { return has_times_; }
  std::vector<const Pattern*> unmatched_patterns() const;
  const std::set<std::string>& notes() const { return notes_; }
  const std::set<std::string>& hiding_values() const { return hiding_values_; }      // functions with role_hides_values
  const std::set<std::string>& doubtful_values() const { return doubtful_values_; }  // those with Passing::unknown
  binary::FileFinder& files() { return files_; }

 private:
  struct ModulePlan {
    ModulePlan(binary::Binary& binary, const std::optional<binary::ElfFile>& debug_file) : finder(binary, debug_file) {}

    SiteFinder finder;
    std::optional<PassingReader> passing;            // once it is needed
    std::map<uint32_t, std::set<uint64_t>> entries;  // by function
    std::set<uint64_t> hiding_values;                // among them
    std::map<std::pair<uint32_t, Detail>, Sites> sites;
  };

  ModulePlan* plan_of(const ProcessCode& code, const LoadedModule& module);
  std::vector<Probe> probes_of(const ProcessCode& code, Detail detail);
  std::vector<uint64_t> loader_sites_of(const ProcessCode& code, Capacity capacity);
  const SiteFinder& finder_of(const LoadedModule& module);
  std::optional<uint64_t> find_hook(const LoadedModule& module, std::string_view name, bool is_static);
  void add_function(const Pattern& pattern, const Match& match, const ProcessCode& code, const LoadedModule& module,
                    ModulePlan& plan);
  void add_address(const Pattern& pattern, const LoadedModule& module, ModulePlan& plan);
  void add_entries(uint32_t function, std::set<uint64_t> entries, const LoadedModule& module, ModulePlan& plan);
  Passing passing_at(uint64_t entry, const LoadedModule& module, ModulePlan& plan);
  uint32_t function_named(const std::string& name, const Pattern& pattern);

  std::vector<Pattern> patterns_;
  std::string uprobe_advice_;
  std::set<std::string> notes_;
  bool keeps_values_;
  std::set<std::string> doubtful_values_;
  std::set<std::string> hiding_values_;
  binary::FileFinder files_;
  std::set<const Pattern*> matched_;
  std::vector<std::string> names_;
  std::map<const target::Module*, std::optional<ModulePlan>> modules_;  // nothing where no pattern matches
  std::map<const target::Module*, SiteFinder> finders_;
  std::map<const target::Module*, std::vector<uint64_t>> calls_to_loader_hook_;
  std::map<std::pair<const target::Module*, std::string_view>, std::optional<uint64_t>> hooks_;
  bool has_times_ = true;
  bool has_seen_debugger_ = false;
};

struct Diagnosis {
  std::string text;
  bool is_explained = false;  // by a near name or by inlining, so that waiting for a library is unlikely to help
};

// Why a pattern matches nothing in the store's modules.
Diagnosis diagnose(const Pattern& pattern, const target::ModuleStore& store, binary::FileFinder& finder);

}  // namespace unspool::sources::probes
