#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "binary/binary.h"
#include "support/text.h"
#include "target/procfs.h"
#include "target/runtimes/jit/registered_code.h"

namespace unspool::target {

class RuntimeImage;

// One version of one file, shared by all the processes that map it.
struct Module {
  uint32_t index = 0;
  std::string path;
  std::string build_id;
  std::shared_ptr<binary::Binary> binary;     // null if the file was not found
  uint64_t key_base = 0;                      // plus a file offset, this identifies an instruction across all processes
  bool is_unsupported = false;                // a 32-bit file but x86's, which may be the only sign of a 32-bit process
  std::optional<jit::Registries> registries;  // once they have been looked for
  std::optional<std::shared_ptr<const RuntimeImage>> runtime;  // the same; null if it holds none

  // For a jitdump.
  Descriptor jitdump;
  bool is_on_samples_clock = true;
  int64_t clock_offset_ns = 0;  // how far its writer's monotonic clock is ahead of the host's

  // JIT compilers map such a file twice, to write to it and to run it.
  bool holds_generated_code() const {
    return !binary && build_id.empty() && !is_jitdump() &&
           (path.starts_with("/memfd:") || path.starts_with("/dev/shm/") || path.starts_with("/dev/hugepages/"));
  }

  bool is_jitdump() const { return base_name(path).starts_with("jit-") && path.ends_with(".dump"); }
};

// Gives each module an index and a range of keys that no other has had, so caches need not hear of a module's end.
class ModuleFactory {
 public:
  // `build_id` serves if there is no binary.
  std::shared_ptr<Module> make(const std::string& path, const std::string& build_id,
                               std::shared_ptr<binary::Binary> binary) {
    Module module = {next_index_++, path, binary ? binary->build_id() : build_id, std::move(binary), next_key_base_};
    if (module.binary) next_key_base_ += module.binary->file().bytes().size + 1;
    return std::make_shared<Module>(std::move(module));
  }

 private:
  uint32_t next_index_ = 0;
  uint64_t next_key_base_ = 1 << 20;
};

}  // namespace unspool::target
