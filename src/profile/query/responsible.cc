#include "profile/query/responsible.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "profile/query/runtime_frames.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

// A template's name may start with its return type.
bool is_of_standard_library(std::string_view function) {
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at < function.size() && (function[at] != '(' || depth > 0); ++at) {
    if (function[at] == '<' || function[at] == '>') depth += function[at] == '<' ? 1 : -1;
    if (function[at] == ' ' && depth == 0 && !function.substr(0, at).ends_with("operator")) start = at + 1;
  }
  function.remove_prefix(start);
  // Fortran's modules and Cython put users' code under reserved names.
  const bool is_users = function.find("_MOD_") != std::string_view::npos || function.starts_with("__pyx_");
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"std::", "core::ptr::", "core::mem::", "core::ops::", "core::sync::", "alloc::alloc::", "alloc::raw_vec::",
       "alloc::vec::", "alloc::boxed::", "alloc::string::"});
  if (function.starts_with('<')) function.remove_prefix(1);  // as in Rust's "<std::io::Stdout as Write>::write"
  return (function.starts_with("__") && !is_users) ||
         std::ranges::any_of(prefixes, [&](std::string_view prefix) { return function.starts_with(prefix); });
}

// Of Python, of Node, or of Java by its file or its package. Installed packages count as the program.
bool is_of_runtime_library(const FrameName& name) {
  static const RE2 file(R"(^<frozen |/lib(64)?/python3\.\d+t?/|^node:|^(javax?|jdk|sun)/)", RE2::Latin1);
  static const RE2 package(R"(/(site|dist)-packages/)", RE2::Latin1);
  static const RE2 function(R"(^(javax?|jdk|sun)\.)", RE2::Latin1);
  const re2::StringPiece path(name.file.data(), name.file.size());
  return path.empty() || (RE2::PartialMatch(path, file) && !RE2::PartialMatch(path, package)) ||
         RE2::PartialMatch(name.text, function);
}

// From the least telling. Under a runtime's frame, native code is the runtime's or works for that frame.
enum class Owner : uint8_t {
  report,
  kernel,
  system_library,
  standard_template,
  program,
  runtime_library,
  managed_program
};

Owner owner_of(const Profile& profile, const Frame& frame, const FrameName& name) {
  constexpr auto libraries =
      std::to_array<std::string_view>({"libc.so", "libc-2.", "libpthread", "ld-musl", "libstdc++", "libc++", "libm.so",
                                       "libgcc_s", "ld-linux", "[vdso"});
  if (frame.kind == FrameKind::wait) return Owner::report;
  if (frame.kind == FrameKind::kernel) return Owner::kernel;
  if (is_managed(frame.kind)) return is_of_runtime_library(name) ? Owner::runtime_library : Owner::managed_program;
  if (is_unread(profile.modules[frame.module])) return Owner::managed_program;
  const std::string_view function = name.text;
  const std::string_view module = base_name(profile.modules[frame.module].path);
  if (function.ends_with("@plt") ||
      std::ranges::any_of(libraries, [&](auto start) { return module.starts_with(start); }))
    return Owner::system_library;
  return is_of_standard_library(function) ? Owner::standard_template : Owner::program;
}

struct Candidate {
  NameId name = 0;
  Owner owner = Owner::report;
};

}  // namespace

std::vector<NameId> find_responsible_names(const Profile& profile, FrameNames& names) {
  std::vector<Candidate> by_frame(profile.frames.size());
  for (FrameId frame = 0; frame < by_frame.size(); ++frame) {
    for (const NameId name : names.of_frame(frame)) {
      const Owner owner = owner_of(profile, profile.frames[frame], names[name]);
      if (owner >= by_frame[frame].owner) by_frame[frame] = {name, owner};
    }
  }
  std::vector<NameId> by_stack(profile.stacks.size());
  std::vector<Owner> owners(profile.stacks.size());
  for (StackId id = 0; id < by_stack.size(); ++id) {
    const Stack& stack = profile.stacks[id];
    const Candidate own = by_frame[stack.frame];
    const bool is_own = stack.callers == no_id || own.owner >= owners[stack.callers];
    by_stack[id] = is_own ? own.name : by_stack[stack.callers];
    owners[id] = is_own ? own.owner : owners[stack.callers];
  }
  return by_stack;
}

}  // namespace unspool::profile
