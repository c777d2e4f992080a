#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "target/module_store.h"

namespace unspool::sources::probes {

// A file of code where one process has it.
struct LoadedModule {
  target::MappingInfo mapping;
  const target::Module* module = nullptr;  // has its binary, and lasts while the store is not told to forget
  uint64_t bias = 0;                       // plus a link-time address
  bool is_program = false;

  binary::Binary& binary() const { return *module->binary; }
  bool holds(uint64_t linked) const { return linked + bias - mapping.start < mapping.end - mapping.start; }
};

// The code that a process has now, without unspool's own preloaded library.
class ProcessCode {
 public:
  ProcessCode(pid_t pid, target::ModuleStore& store);

  const std::vector<LoadedModule>& modules() const { return modules_; }

  // The dynamic loader, and the link-time address of the function that it calls around each change. Null if there is
  // none.
  const LoadedModule* loader() const { return loader_ ? &modules_[*loader_] : nullptr; }
  uint64_t loader_hook() const { return loader_hook_; }

  // True from an exec until the libraries are ready, and while more are being added or removed.
  bool is_loading() const;

  // Whether the libraries that the program needs are known to be there.
  bool has_started() const;

  bool may_load_code() const { return any_imports({"dlopen", "dlmopen"}); }
  bool may_run_programs() const;
  bool may_be_debugger() const { return any_imports({"ptrace"}); }
  bool may_vfork() const { return !loader_ || any_imports({"vfork"}); }
  bool may_end_main_thread_first() const { return !loader_ || any_imports({"pthread_exit", "thrd_exit"}); }

  // What the loader has got from an IFUNC's resolver, as a link-time address, if its own module has asked.
  std::optional<uint64_t> ifunc_target_of(const LoadedModule& module, uint64_t resolver) const;

 private:
  std::optional<uint64_t> read_word(uint64_t address) const;
  bool any_imports(std::initializer_list<std::string_view> names) const;

  pid_t tid_;  // a main thread that has ended has no memory
  std::vector<LoadedModule> modules_;
  std::optional<size_t> loader_;
  uint64_t loader_hook_ = 0;
  std::optional<uint64_t> loader_state_;  // the address of its struct r_debug
};

}  // namespace unspool::sources::probes
