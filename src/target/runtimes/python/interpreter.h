#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/runtimes/python/code_objects.h"
#include "target/runtimes/runtime.h"

namespace unspool::target::python {

struct Build {
  std::array<AddressRange, 2> eval_function;  // and its cold part
  std::optional<PythonLayout> layout;
  std::string why_unknown;  // if it has none
};

// Puts a thread's Python frames in place of the calls of the eval function that run them.
class Interpreter final : public Runtime {
 public:
  explicit Interpreter(Build build);

  void finish(const RuntimeSample& sample, Stack& stack) override;

 private:
  // The frames of one call of the eval function.
  struct Run {
    size_t end = 0;  // in `named_`, where the next run's frames start
    uint64_t marker = 0;
    size_t owner = 0;  // the index of the native frame; past the last if the stack was cut before it
  };

  bool is_eval(const StackFrame& frame) const;
  TickCopy read_at_standstill(const RuntimeSample& sample, const Stack& stack) const;
  void name_runs(const TickCopy& tick, Memory& heap);
  bool place_by_markers(const Stack& stack);
  bool may_lack_frames(size_t index) const;
  bool place_by_order(const Stack& stack, bool is_whole);
  void merge(Stack& stack, std::string_view why_unread, bool is_whole);

  const Build build_;
  ManagedFrames frames_{Language::python};
  std::optional<CodeObjects> codes_;
  bool has_subinterpreters_ = false;  // or has had
  // Of the current stack, innermost first.
  std::vector<size_t> evals_;
  std::vector<const ManagedFrame*> named_;
  std::vector<Run> runs_;
  std::vector<StackFrame> merged_;
};

}  // namespace unspool::target::python
