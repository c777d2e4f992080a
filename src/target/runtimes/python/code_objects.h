#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "target/memory.h"
#include "target/runtimes/managed_frame.h"
#include "target/runtimes/python/line_table.h"
#include "target/runtimes/python/tick_frames.h"

namespace unspool::target::python {

// Names frames by their code objects, each of which it reads once.
class CodeObjects {
 public:
  CodeObjects(const PythonLayout& layout, ManagedFrames& frames) : layout_(layout), frames_(frames) {}

  // Reads the objects that were copied with the sample.
  void learn(const TickCopy& tick);

  // Null for a frame that Python's own tracebacks leave out.
  const ManagedFrame* frame_of(const CopiedFrame& frame, Memory& heap);

 private:
  struct Code {
    ManagedCall call;
    LineTable lines;
    bool has_all_lines = false;
    std::unordered_map<uint32_t, const ManagedFrame*> by_line;
  };

  std::optional<Code> read(uint64_t address, Memory& memory) const;
  std::optional<std::string> read_string(uint64_t field, Memory& memory) const;
  Code* read_live(const CopiedFrame& frame, Memory& heap);
  Code& keep(uint64_t identity, Code code);

  PythonLayout layout_;
  ManagedFrames& frames_;
  std::unordered_map<uint64_t, Code> codes_;  // by identity
  uint64_t bytes_ = 0;
};

}  // namespace unspool::target::python
