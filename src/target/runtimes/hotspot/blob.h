#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "target/memory.h"
#include "target/runtimes/hotspot/layout.h"
#include "target/runtimes/hotspot/scopes.h"
#include "unwind/interfaces.h"

namespace unspool::target::hotspot {

// One allocation in the code cache.
struct Blob {
  enum class Kind : uint8_t {
    interpreter,
    compiled,        // an nmethod
    native_wrapper,  // an nmethod that calls a native method, and has no scopes
    adapter,         // moves arguments, and jumps on with its caller's sp in r13
    frameless,       // never moves sp, and may gain code at any time
    continuation,    // the stubs that move a virtual thread's frames
    stub,
  };

  // What tells it from a later blob at the same address. All is zero for a free block.
  struct Identity {
    uint64_t name = 0;
    uint32_t size = 0;
    uint32_t compile_id = 0;

    bool operator==(const Identity&) const = default;
  };

  bool is_method() const { return kind == Kind::compiled || kind == Kind::native_wrapper; }
  bool is_deopt_handler(uint64_t pc) const {
    return kind == Kind::compiled && (pc == deopt_handlers[0] || pc == deopt_handlers[1]);
  }

  // Nothing if its header cannot be read.
  std::optional<Identity> identity_now(const Layout& layout, Memory& memory) const;

  uint64_t address = 0;
  Identity identity;
  std::string name;
  uint64_t frame_complete = 0;  // the address at which the prologue ends, or 0

  // Of a method.
  Scopes scopes;
  uint64_t method = 0;
  uint64_t stubs = 0;               // where its own code ends
  uint64_t original_pc_offset = 0;  // from sp, of where a deoptimized frame keeps the return address into it

  // Each step reads these, so they lie together.
  AddressRange code;
  std::array<uint64_t, 2> deopt_handlers = {};  // the return address into a deoptimized frame is one of these
  uint64_t frame_size = 0;                      // in bytes, with the return address; 0 if it has no fixed frame
  Kind kind = Kind::stub;
};

// Nothing unless a blob is at `address` and passes the checks.
std::optional<Blob> read_blob(const Layout& layout, Memory& memory, uint64_t address);

}  // namespace unspool::target::hotspot
