// Carries the sampler into the programs that a process starts, and tells the recorder to expect it there. libc's exec
// functions call each other directly, so each needs a wrapper.

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>

#include "library/wrapped.h"
#include "preload/child_environment.h"
#include "preload/process.h"
#include "preload/ring_writer.h"
#include "preload/seccomp.h"
#include "preload/short_path.h"
#include "unwind/elf/program_kind.h"

namespace unspool::preload {
namespace {

using library::Wrapped;

using Strings = char* const*;
using Exec = int(const char*, Strings, Strings);
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, Strings, Strings);

constinit Wrapped<Exec> next_execve("execve");
constinit Wrapped<Exec> next_execvpe("execvpe");
constinit Wrapped<int(int, Strings, Strings)> next_fexecve("fexecve");
constinit Wrapped<Spawn> next_spawn("posix_spawn");
constinit Wrapped<Spawn> next_spawnp("posix_spawnp");

// After a fork, the loader's lock may belong to a thread that is not there.
[[gnu::constructor]] void find_exec_functions() {
  next_execve.find();
  next_execvpe.find();
  next_fexecve.find();
}

template <class Launch>
int with_environment(const char* program, Strings given, Launch launch) {
  start_process();
  const ChildEnvironment environment(program, given);
  void* memory = alloca(environment.bytes_needed() + 1);
  return launch(environment.build(memory));
}

template <class Launch>
int exec(const char* program, Strings given, Launch launch) {
  return with_environment(program, given, [&](Strings environment) {
    write_text(RecordKind::exec_started, program);
    before_exec();
    const int result = launch(environment);
    after_failed_exec();
    write_text(RecordKind::exec_failed);
    return result;
  });
}

template <class Launch>
int spawn(pid_t* pid, const char* program, Strings given, Launch launch) {
  return with_environment(program, given, [&](Strings environment) {
    const uint64_t before_ns = monotonic_ns();
    pid_t child = 0;
    const int error = launch(&child, environment);
    if (error != 0) return error;
    if (pid != nullptr) *pid = child;
    write_text(RecordKind::exec_started, program, child, before_ns);
    return 0;
  });
}

const char* search_quietly(const char* name, Path& storage) {
  if (is_confined()) return name;
  const int error = errno;
  const char* path = search_path(name, storage);
  errno = error;
  return path;
}

int exec_path(const char* path, Strings arguments, Strings given) {
  return exec(path, given, [&](Strings environment) { return next_execve.find()(path, arguments, environment); });
}

int exec_name(const char* name, Strings arguments, Strings given) {
  Path storage;
  return exec(search_quietly(name, storage), given,
              [&](Strings environment) { return next_execvpe.find()(name, arguments, environment); });
}

enum class Listed : uint8_t { arguments, arguments_and_environment };

int exec_list(Exec* run, const char* program, const char* first, va_list rest, Listed listed) {
  va_list ahead;
  va_copy(ahead, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(ahead, const char*)) ++count;
  const Strings environment = listed == Listed::arguments ? environ : va_arg(ahead, Strings);
  va_end(ahead);
  auto* arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  return run(program, arguments, environment);
}

}  // namespace
}  // namespace unspool::preload

using namespace unspool::preload;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, cert-dcl50-cpp): the declarations are libc's
#pragma GCC visibility push(default)
extern "C" {

int execve(const char* path, Strings arguments, Strings given) noexcept { return exec_path(path, arguments, given); }
int execv(const char* path, Strings arguments) noexcept { return exec_path(path, arguments, environ); }
int execvpe(const char* name, Strings arguments, Strings given) noexcept { return exec_name(name, arguments, given); }
int execvp(const char* name, Strings arguments) noexcept { return exec_name(name, arguments, environ); }

int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(exec_path, path, first, rest, Listed::arguments);
  va_end(rest);
  return result;
}

int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(exec_path, path, first, rest, Listed::arguments_and_environment);
  va_end(rest);
  return result;
}

int execlp(const char* name, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(exec_name, name, first, rest, Listed::arguments);
  va_end(rest);
  return result;
}

int fexecve(int file, Strings arguments, Strings given) noexcept {
  return exec(ShortPath("/proc/self/fd/").decimal(static_cast<unsigned>(file)).c_str(), given,
              [&](Strings environment) { return next_fexecve.find()(file, arguments, environment); });
}

int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, Strings arguments, Strings given) {
  return spawn(pid, path, given, [&](pid_t* child, Strings environment) {
    return next_spawn.find()(child, path, actions, attributes, arguments, environment);
  });
}

int posix_spawnp(pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, Strings arguments, Strings given) {
  unspool::Path storage;
  return spawn(pid, search_quietly(name, storage), given, [&](pid_t* child, Strings environment) {
    return next_spawnp.find()(child, name, actions, attributes, arguments, environment);
  });
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name, cert-dcl50-cpp)
