#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "target/memory.h"
#include "target/runtimes/hotspot/layout.h"
#include "unwind/interfaces.h"

namespace unspool::target::hotspot {

struct ScopeTables {
  AddressRange descriptors;  // PcDescs, sorted by offset in the code
  AddressRange scopes;       // a compressed stream
  AddressRange metadata;     // pointers, among them to each Method that a scope names
};

// A copy of a compiled method's debug information: which methods are running at each call and safepoint.
class Scopes {
 public:
  struct Descriptor {
    uint32_t code_offset = 0;  // of the end of the instruction that it describes
    uint32_t scope = 0;
  };

  struct Call {
    uint64_t method = 0;
    uint32_t bytecode_index = 0;
  };

  Scopes() = default;
  Scopes(const Layout& layout, Memory& memory, const ScopeTables& tables);

  // Null if there is none at `code_offset` or after it.
  const Descriptor* first_from(uint64_t code_offset) const;

  // The innermost first. Empty if the stream is damaged.
  std::vector<Call> calls_of(const Descriptor& descriptor) const;

  uint64_t bytes() const { return descriptors_.size() * sizeof(Descriptor) + stream_.size() + metadata_.size(); }

 private:
  unsigned version_ = 0;
  std::vector<Descriptor> descriptors_;
  std::vector<uint8_t> stream_;
  std::vector<uint8_t> metadata_;
};

}  // namespace unspool::target::hotspot
