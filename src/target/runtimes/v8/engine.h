#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "target/runtimes/runtime.h"
#include "target/runtimes/v8/builtins.h"
#include "target/runtimes/v8/code_map.h"
#include "target/runtimes/v8/frame_namer.h"

namespace unspool::target::v8 {

// What a binary says of its V8.
struct Build {
  EmbeddedBlob blob;
  const Layout* layout = nullptr;  // null unless its frames can be read
  Builtins builtins;
  std::string why_unknown;
};

// V8 in one process, with all its isolates.
class Engine final : public Runtime {
 public:
  // The build outlives it.
  Engine(const Build& build, uint64_t bias)
      : build_(build), builtins_(build.blob.code.moved_to(build.blob.code.address + bias)), code_map_(builtins_) {}

  void prepare(const RuntimeSample& sample) override;
  std::optional<Frame> unwind(const RuntimeSample& sample, const uint64_t* registers, Stack& stack) override;
  void finish(const RuntimeSample& sample, Stack& stack) override;

 private:
  const Build& build_;
  Region builtins_;
  CodeMap code_map_;
  ManagedFrames frames_{Language::javascript};
  std::optional<FrameNamer> namer_;
  bool has_unwound_ = false;  // in this sample
};

}  // namespace unspool::target::v8
