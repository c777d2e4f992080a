#include "target/runtimes/go/frame_filter.h"

#include <algorithm>
#include <utility>

#include "target/runtimes/go/code.h"

namespace unspool::target::go {
namespace {

bool has_go_code(const Mapping* mapping) {
  return mapping != nullptr && mapping->module && mapping->module->binary &&
         mapping->module->binary->go_table() != nullptr;
}

}  // namespace

FrameFilter::Kind FrameFilter::kind_of(const StackFrame& frame) {
  if (!has_go_code(frame.mapping)) return Kind::not_go;
  const uint64_t key = frame.mapping->module->key_base + frame.mapping->offset_of(frame.address);
  Entry& entry = cache_[key % cache_.size()];
  if (entry.key == key) return entry.kind;
  entry = {key, Kind::not_go};
  if (const std::optional<Code> code = Code::at(frame.mapping, frame.address)) {
    const std::string_view name = code->function.name;
    if (name == "runtime.gopanic" || name == "runtime.sigpanic" || name == "runtime.panicwrap") {
      entry.kind = Kind::panics;
    } else {
      const bool is_wrapper =
          code->function.is_wrapper && !code->table().is_in_inlined_call(code->function, frame.address - code->bias);
      entry.kind = is_wrapper ? Kind::wrapper : Kind::ordinary;
    }
  }
  return entry.kind;
}

// A wrapper stays if it is running or has panicked, and so has time of its own. The caller of one that goes takes on
// any doubt about how that was found.
void FrameFilter::apply(Stack& stack) {
  const Mapping* last = nullptr;
  const auto enters_go = [&](const StackFrame& frame) {
    return std::exchange(last, frame.mapping) != frame.mapping && has_go_code(frame.mapping);
  };
  if (std::ranges::none_of(stack.frames, enters_go)) return;
  size_t kept = 0;
  Kind callee = Kind::not_go;
  Method doubt = Method::runtime;
  for (StackFrame frame : stack.frames) {
    const Kind kind = kind_of(frame);
    if (callee != Kind::not_go && frame.method == Method::dwarf) frame.method = Method::runtime;
    if (doubt == Method::frame_pointer && frame.method != Method::missing) frame.method = doubt;
    const bool goes = kind == Kind::wrapper && !frame.is_interrupted() && callee != Kind::panics && kept > 0;
    doubt = goes ? frame.method : Method::runtime;
    if (!goes) stack.frames[kept++] = frame;
    callee = kind;
  }
  stack.frames.resize(kept);
}

}  // namespace unspool::target::go
