#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "target/runtimes/v8/frame_shapes.h"
#include "target/runtimes/v8/functions.h"
#include "target/runtimes/v8/positions.h"
#include "target/runtimes/v8/translations.h"

namespace unspool::target::v8 {

// A copy of machine code that V8 has generated in its heap, with all that it takes to describe its frames.
struct Code {
  enum class Kind : uint8_t { baseline, maglev, turbofan, interpreter, regexp, wasm_wrapper, other };

  struct InlinedCall {
    std::shared_ptr<const Function> function;  // null if it cannot be read
    SourcePosition site;                       // in its caller
    int32_t literal = -1;                      // the index by which translations name the function
  };

  using Header = std::array<uint64_t, 4>;

  uint64_t start = 0;
  Header header = {};
  Validity validity;

  Kind kind = Kind::other;
  std::vector<uint8_t> instructions;
  std::vector<uint8_t> positions;  // of baseline code, in its bytecode
  std::optional<FrameShapes> shapes;

  uint64_t bytecode_address = 0;  // these two are of baseline code
  std::vector<uint8_t> bytecode;

  std::shared_ptr<const Function> function;  // these are of optimized code
  std::vector<InlinedCall> inlined;
  uint64_t first_exit = UINT64_MAX;  // the offset of its calls to the deoptimizer
  std::vector<Safepoint> safepoints;

  std::vector<uint8_t> translations;        // these are of Maglev's code
  std::vector<uint32_t> exit_translations;  // offsets in those

  Region region() const { return {instructions.data(), instructions.size(), start}; }
  bool is_optimized() const { return kind == Kind::maglev || kind == Kind::turbofan; }

  FrameShape shape_at(uint64_t address);

  // Whether a call in it can return there.
  bool has_return_to(uint64_t address) const;
};

// Finds code by an address in it, since a function's current code need not be what a frame runs.
class CodeObjects {
 public:
  CodeObjects(Heap& heap, Functions& functions) : heap_(heap), functions_(functions) {}

  // The code that was there at the sample, as far as can be told without a frame. Null if there is none.
  std::shared_ptr<Code> at(uint64_t address);

  // The same, for a frame that it has built. Null unless they agree.
  std::shared_ptr<Code> of_frame(uint64_t address, const Evidence& evidence);

  // Whether it is known without seeking the object that of_frame() gives this.
  bool is_current(const Code& code, uint64_t address, const Evidence& evidence) const;
  bool is_unchanged_at(const Code& code, uint64_t address) const;

 private:
  std::shared_ptr<Code> cached(uint64_t address);
  std::shared_ptr<Code> read_around(uint64_t address);
  std::optional<uint64_t> find_start(uint64_t address);
  std::shared_ptr<Code> read(uint64_t start, uint64_t address);
  void read_inlining(uint64_t data, Code& code);
  uint64_t find_dropped_data(uint64_t positions, const Code& code);
  void read_translations(uint64_t data, Code& code);
  void keep(const std::shared_ptr<Code>& code);

  Heap& heap_;
  Functions& functions_;
  std::map<uint64_t, std::shared_ptr<Code>> codes_;  // by start; they are disjoint
};

}  // namespace unspool::target::v8
