#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "target/runtimes/managed_frame.h"
#include "target/runtimes/v8/heap.h"
#include "target/runtimes/v8/scripts.h"

namespace unspool::target::v8 {

// What a frame says of its function. Each is 0 if it says nothing.
struct Evidence {
  uint64_t shared = 0;                    // copied at the tick, and so exact
  uint64_t closure = 0;                   // may have moved, and another taken its place
  uint64_t bytecode = 0;                  // this and the next mean something only in an unoptimized frame
  std::array<uint64_t, 2> feedback = {};  // one of them may be its feedback vector
};

// How long a copy of an object holds. Objects are checked once for each batch of samples.
struct Validity {
  uint64_t checked_ns = 0;    // it serves for samples up to then
  bool has_gone = false;      // that check has found it changed or gone
  uint64_t contested_ns = 0;  // samples up to then may be of another that had its address
  uint64_t read_ns = checked_ns;
  uint64_t trusted_ns = 0;  // up to then it needs no check in a frame that has two of its addresses

  void set_checked(bool is_unchanged);
};

// A copy of a SharedFunctionInfo, which all closures of a function have in common.
struct Function {
  using Identity = std::array<uint64_t, 4>;

  uint64_t address = 0;
  Identity identity = {};
  Validity validity;
  uint64_t known_since_ns = 0;

  std::string name;
  std::shared_ptr<const Script> script;
  int32_t start = 0;      // in the script
  uint64_t bytecode = 0;  // 0 if it has been discarded
  std::vector<uint8_t> positions;
  std::unordered_map<int32_t, const ManagedFrame*> frames;  // by offset in the bytecode

  ManagedCall call_at(int32_t position) const;
  bool is_same_as(const Function& other) const;
};

class Functions {
 public:
  Functions(Heap& heap, ManagedFrames& frames) : heap_(heap), frames_(frames), scripts_(heap) {}

  // The function that is there, or was until just now. The reference lasts until the next call; it may be to null.
  const std::shared_ptr<Function>& at(uint64_t shared);

  // That of an interpreted or baseline frame. Null if the evidence proves none.
  Function* of_unoptimized(const Evidence& evidence);

  // Without a line, if there is no offset.
  const ManagedFrame* frame_of(Function& function, std::optional<int32_t> bytecode_offset);

  // The BytecodeArray that it is or holds; 0 if none.
  uint64_t bytecode_in(uint64_t data);

 private:
  std::optional<Function::Identity> read_identity(uint64_t shared);
  std::shared_ptr<Function> read(uint64_t shared, const Function::Identity& identity);
  bool read_scope(uint64_t scope, Function& function);
  void remember_bytecode(const std::shared_ptr<Function>& function);
  Function* owner_of(uint64_t bytecode, uint64_t shared);

  Heap& heap_;
  ManagedFrames& frames_;
  Scripts scripts_;
  const std::shared_ptr<Function> none_;
  std::unordered_map<uint64_t, std::shared_ptr<Function>> by_address_;
  std::unordered_map<uint64_t, std::shared_ptr<Function>> by_bytecode_;
};

}  // namespace unspool::target::v8
