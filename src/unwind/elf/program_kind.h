#pragma once

// Whether a program would load the sampler. The recorder asks before it starts its command, and the sampler before
// each exec, so this allocates nothing and is async-signal-safe. It may change errno.

#include <array>
#include <climits>
#include <cstdint>

namespace unspool {

enum class ProgramKind : uint8_t {
  ordinary,  // or unreadable, or no program at all: exec will tell
  static_program,
  privileged,     // setuid, setgid or with capabilities, for which the loader ignores LD_PRELOAD
  other_libc,     // its loader would fail on the sampler
  other_machine,  // or 32-bit; its loader would complain of the sampler
};

using Path = std::array<char, PATH_MAX>;

// The file that execvp() would run for `name`; `name` itself if there is none.
const char* search_path(const char* name, Path& storage);

struct Program {
  ProgramKind kind = ProgramKind::ordinary;
  std::array<char, 256> interpreter = {};  // if it is a script, the program that `kind` is about
};

Program inspect_program(const char* path);

}  // namespace unspool
