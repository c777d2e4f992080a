#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "target/chain.h"
#include "target/remote_code.h"
#include "target/unwinder.h"

namespace unspool::target {

// Turns a call chain into frames, and holds it against the unwind tables. A chain of frame pointers skips the caller of
// any code that has no frame record just then, and runs on into garbage where the register has another use.
class ChainFollower {
 public:
  // What the code at an address has done with the frame pointer.
  enum class Framing : uint8_t { record, no_record, in_link_register, signal_return, unknown, outermost };

  // `top` is as far as the walker got with the snapshot, and at least the leaf. The result lasts until the next call.
  Unwound follow(RemoteCode& code, const Snapshot& snapshot, const Chain& chain, const Unwound& top);

 private:
  template <class Arch>
  Ending follow_records(RemoteCode& code, std::span<const uint64_t> return_addresses, uint64_t link);
  template <class Arch>
  Framing framing_of_last_frame(RemoteCode& code);

  void add(RemoteCode& code, uint64_t address, Method method);

  std::vector<FoundFrame> frames_;
  std::unordered_map<uint64_t, Framing> framings_;  // by place in a module, doubled, plus 1 for an interrupted pc
};

}  // namespace unspool::target
