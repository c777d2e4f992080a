#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "target/runtimes/hotspot/program.h"
#include "target/runtimes/hotspot/vm_structs.h"
#include "target/runtimes/runtime.h"

namespace unspool::target::hotspot {

// HotSpot in one process. It owns the code cache from when that is set up.
class VirtualMachine final : public Runtime {
 public:
  VirtualMachine(const Exports& exports, uint16_t machine);

  void prepare(const RuntimeSample& sample) override;
  std::optional<Frame> unwind(const RuntimeSample& sample, const uint64_t* registers, Stack& stack) override;
  void finish(const RuntimeSample& sample, Stack& stack) override;

 private:
  void attach(Memory& memory);
  void replace_walked_frames(Stack& stack);
  void mark_generated_code(Stack& stack);

  Exports exports_;
  ManagedFrames frames_{Language::java};
  std::optional<Program> program_;
  std::string why_unsupported_;
  std::optional<uint64_t> started_flag_;  // the address of a word that is 0 until the code cache is set up
  uint64_t batch_ns_ = 0;
};

}  // namespace unspool::target::hotspot
