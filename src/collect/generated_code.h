#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "binary/origin.h"
#include "profile/builder.h"
#include "support/warning.h"
#include "target/runtimes/jit/jit_files.h"

namespace unspool::collect {

// Names generated code from what it has registered, from perf maps and from jitdump files. Those are opened while their
// process runs, and read at the end: a runtime may buffer them until it exits.
class GeneratedCode {
 public:
  // For the processes of this machine, from now on.
  GeneratedCode();

  // For those of a recording made earlier, whose files are under this folder.
  explicit GeneratedCode(std::string root);

  // Both take origins by module id. The more often this is called, the better the lines of a perf map are dated.
  void watch(std::span<const binary::Origin> origins);

  // Where several functions had one address, each gets a frame with a generation of its own, and samples get new
  // stacks. `start_ns` is the start of the samples' times on the monotonic clock, if that is known.
  void name_frames(profile::Profile& profile, std::span<const binary::Origin> origins, std::optional<uint64_t> start_ns,
                   const Warn& warn);

 private:
  target::jit::JitHost host_;
  std::map<profile::ModuleId, target::jit::JitFiles> files_;
};

// The same for a profile that never ends, on this machine. Samples are named a batch at a time, from what the files
// hold by then. It takes origins by module id.
class ContinuousGeneratedCode {
 public:
  // Opens and dates the files for the profile's samples. Says of each whether it has frames to be named.
  std::vector<bool> watch(const profile::Profile& profile, std::span<const binary::Origin> origins);

  // Gives samples that have been watched new stacks, with the names that held at their times.
  void name_samples(profile::Builder& builder, std::span<const binary::Origin> origins,
                    std::span<profile::Sample> samples, uint64_t start_ns);

  // For when the profile has been cleared.
  void forget() { files_.clear(); }

 private:
  target::jit::JitFiles& poll(profile::ModuleId module, const binary::Origin& origin);

  target::jit::JitHost host_ = {hold("/"), true};
  std::map<profile::ModuleId, target::jit::JitFiles> files_;
};

}  // namespace unspool::collect
