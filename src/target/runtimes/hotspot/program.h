#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "target/runtimes/hotspot/code_cache.h"
#include "target/runtimes/hotspot/interpreter.h"
#include "target/runtimes/hotspot/layout.h"
#include "target/runtimes/hotspot/methods.h"
#include "target/runtimes/managed_frame.h"

namespace unspool::target::hotspot {

// All that has been read of a running virtual machine, and the frames that describe its code.
class Program {
 public:
  Program(const Layout& layout, Memory& memory, ManagedFrames& frames);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Layout& layout() const { return layout_; }
  CodeCache& code() { return code_; }

  // `time_ns` is after all the samples of the batch.
  void start_batch(Memory& memory, uint64_t time_ns);

  // As Methods::find().
  JavaMethod* method_at(Memory& memory, uint64_t address) { return methods_.find(memory, address, batch_); }

  // False if the parts of the interpreter cannot be told apart. It must have run.
  bool read_interpreter(Memory& memory, CachedBlob& interpreter);

  // Null where the interpreter has a frame.
  const Transition* transition_at(uint64_t address) const;

  // These never give null.
  const ManagedFrame* describe(Memory& memory, Site& site, const Frame& frame);
  const ManagedFrame* describe_interpreted(Memory& memory, JavaMethod& method, uint32_t bytecode_index);
  const ManagedFrame* call_stub();
  const ManagedFrame* stub(const char* name) { return frames_.stub(name); }

  // The end of the process takes the place of any other reason.
  const ManagedFrame* unread(Memory& memory, const char* reason);

 private:
  bool has_ended(Memory& memory) const { return !memory.read_value<uint8_t>(layout_.interpreter_queue); }
  const ManagedFrame* describe_method(Memory& memory, const Site& site, const Frame& frame);

  Layout layout_;
  CodeCache code_;
  Methods methods_;
  ManagedFrames& frames_;
  std::vector<Transition> transitions_;
  const ManagedFrame* call_stub_ = nullptr;
  uint64_t unload_counter_ = 0;
  uint64_t unloaded_classes_ = 0;
  uint64_t last_unload_ns_ = 0;
  Batch batch_;
};

constexpr const char* process_ended = "the process had ended before its code was read";
constexpr const char* code_replaced = "code was unloaded or replaced around the time of the sample";

}  // namespace unspool::target::hotspot
