#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "binary/binary.h"
#include "target/runtimes/v8/frame_shapes.h"
#include "target/runtimes/v8/layouts.h"

namespace unspool::target::v8 {

// The interpreter and the builtins, which are one block of a binary's code. Addresses are link-time addresses.
struct EmbeddedBlob {
  Region code;                              // empty if it was not found
  Region table;                             // starts with the offset and the size of each builtin
  std::span<const uint8_t> bytecode_sizes;  // may be empty

  static EmbeddedBlob find(const binary::Binary& binary);
};

class Builtin {
 public:
  explicit Builtin(const Region& code) : code_(code), is_interpreter_(is_interpreter_entry(code)) {}

  // Its addresses are offsets in the blob.
  const Region& code() const { return code_; }
  bool is_interpreter() const { return is_interpreter_; }

  const FrameShapes& shapes() const {
    if (!shapes_) shapes_.emplace(code_);
    return *shapes_;
  }

 private:
  Region code_;
  bool is_interpreter_;
  mutable std::optional<FrameShapes> shapes_;
};

class Builtins {
 public:
  Builtins() = default;

  // It is empty unless the table accounts for all the code.
  Builtins(const EmbeddedBlob& blob, const Layout& layout);

  bool empty() const { return builtins_.empty(); }

  // The one that holds that offset in the blob, or precedes the padding there.
  const Builtin& at(uint64_t offset) const { return builtins_[indices_[offset / code_alignment]]; }

 private:
  std::vector<Builtin> builtins_;
  std::vector<uint16_t> indices_;  // for each unit of alignment
};

}  // namespace unspool::target::v8
