#pragma once

// The profile that a subcommand reads: a recording, a perf.data or a store.

#include <span>
#include <string>

#include "cli/command.h"
#include "cli/stores.h"
#include "collect/importer.h"
#include "profile/profile.h"

namespace unspool::cli {

struct InputOptions {
  std::string path = "unspool.db";
  std::string event;
  std::string sysroot;
  std::string unwind = "auto";
  NameOptions names;
  QueryOptions query;
};

// --sysroot, --unwind and --debug-dir.
void define_perf_data_options(Command& command, InputOptions& options);

// Tells the kinds apart by content. What the input lacks is in the profile's notes.
profile::Profile open_profile(const InputOptions& options);

// Writes a perf.data's samples to a recording, and its notes to standard error. Returns the number of samples.
uint64_t import_to_recording(const InputOptions& options, const std::string& output);

collect::ImportOptions import_options(const InputOptions& options);
void print_notes(std::span<const std::string> notes);

// Throws Failure if writing `output` would destroy the input.
void require_other_file(const InputOptions& options, const std::string& output);

}  // namespace unspool::cli
